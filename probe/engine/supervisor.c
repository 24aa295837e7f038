#include "engine/supervisor.h"

#include "common/clock.h"
#include "common/stop.h"
#include "engine/farewell.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/pidfd.h>
#include <sys/resource.h>

// A launch cannot tell a misspelt probe from one that is yet to be loaded.
static void remind(struct tracer *tracer)
{
	struct search *search = &tracer->catalog.search;
	int unmatched = search_unmatched(search);

	if (!tracer->reminder_ns || clock_now_ns() < tracer->reminder_ns)
		return;
	tracer->reminder_ns = 0;
	if (unmatched >= 0)
		diag_note("nothing loaded so far has '%s'%s",
			  tracer->query->patterns.items[unmatched].text,
			  nearest_describe(&search->nearest[unmatched]));
}

// Returns false once the target is gone.
static bool wait_for_news(struct tracer *tracer)
{
	int fds[] = { -1,	 -1,
		      stop_fd(), tracer->wake_fd,
		      -1,	 tracer->launch.pid ? tracer->launch.events_fd : -1 };
	// With no events asked for, the output shows only that its reader has gone.
	struct pollfd polled[LENGTH(fds) + 1] = { [LENGTH(fds)].fd = tracer->output_fd };
	uint64_t deadline = NEVER;
	eventfd_t ignored;
	bool is_over;

	pthread_mutex_lock(&tracer->lock);
	remind(tracer);
	is_over = (tracer->launch.is_over || tracer->query->target.pids.count) &&
		  !tracer->watch.processes;
	if (tracer->is_watching)
		deadline = watch_wait_for(&tracer->watch, fds);
	deadline = MIN(MIN(deadline, arming_deadline(&tracer->arming)),
		       MIN(tracer->reminder_ns ?: NEVER,
			   rewrites_deadline(&tracer->rewrites, &tracer->catalog)));
	fds[4] = tracer->rewrites.fd;
	pthread_mutex_unlock(&tracer->lock);
	if (is_over)
		return false;
	uprobe_detach(&tracer->arming.retired);
	for (size_t i = 0; i < LENGTH(fds); i++)
		polled[i] = (struct pollfd){ .fd = fds[i], .events = POLLIN };
	poll(polled, LENGTH(polled), clock_ms_until(deadline));
	eventfd_read(tracer->wake_fd, &ignored);
	return !stop_requested() && !polled[LENGTH(fds)].revents;
}

static void disarm(struct tracer *tracer)
{
	pthread_mutex_lock(&tracer->lock);
	if (tracer->is_watching) // for what the last notices say of children
		watch_update(&tracer->watch);
	arming_retire_all(&tracer->arming);
	pthread_mutex_unlock(&tracer->lock);
	if (tracer->rewrites.fd >= 0)
		vec_push(&tracer->engine.hooks, tracer->rewrites.fd);
	tracer->rewrites.fd = -1;
	farewell_close(&tracer->arming.retired, &tracer->engine.hooks);
}

static int arm(void *tracer)
{
	return tracer_update(tracer);
}

static pid_t leaving(void *context, pid_t thread)
{
	return engine_take_leaving(&((struct tracer *)context)->engine, thread);
}

static void *supervise(void *context)
{
	struct tracer *tracer = context;
	struct launch *launch = &tracer->launch;

	launch->arm = arm;
	launch->leaving = leaving;
	launch->context = tracer;
	if (launch->pid && launch_release(launch))
		tracer->failure = EXIT_FAILURE;
	while (!tracer->failure && wait_for_news(tracer) && !tracer_update(tracer))
		if (launch->pid)
			launch_continue(launch);
	// A mistake in the query shows only once the command is loaded, before it has done
	// anything.
	if (tracer->failure && !tracer->has_started)
		launch_end(launch, SIGKILL);
	stop_request();
	// A launched command is let go first, by this thread's end.
	if (!launch->pid)
		disarm(tracer);
	return NULL;
}

int supervisor_start(struct tracer *tracer, int output_fd)
{
	sigset_t all, before;

	tracer->output_fd = output_fd;
	// Among many busy threads, a fair share of the CPU would not keep up with their hits. The
	// launched command is forked already, and a refusal leaves us where we were.
	if (!getpriority(PRIO_PROCESS, 0))
		setpriority(PRIO_PROCESS, 0, PRIO_MIN);
	if (tracer_update(tracer))
		return tracer->failure;
	// Signals are for the reader, as they must interrupt its writes.
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	errno = pthread_create(&tracer->thread, NULL, supervise, tracer);
	tracer->has_thread = !errno;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return tracer->has_thread ? 0 : -diag_fail("cannot start a thread: %m");
}

void supervisor_stop(struct tracer *tracer)
{
	stop_request();
	if (tracer->has_thread)
		pthread_join(tracer->thread, NULL);
	tracer->has_thread = false;
	disarm(tracer);
	// What a command that we end has started goes with it; a daemon that it has left stays.
	for (struct process *process = tracer->watch.processes;
	     process && tracer->launch.pid && !tracer->launch.is_reaped; process = process->hh.next)
		if (process->pid != tracer->launch.pid)
			pidfd_send_signal(process->pidfd, SIGTERM, NULL, 0);
	launch_end(&tracer->launch, tracer->has_started ? SIGTERM : SIGKILL);
	if (!tracer->failure && tracer->launch.pid && !tracer->has_started)
		tracer->failure = EXIT_FAILURE;
}
