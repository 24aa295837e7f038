#include "engine/supervisor.h"

#include "common/clock.h"
#include "common/stop.h"
#include "engine/async_detach.h"
#include "engine/members.h"
#include "engine/results.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/pidfd.h>
#include <sys/signalfd.h>

enum { LAST_EXIT_PATIENCE_MS = 1000 };

struct supervisor {
	pthread_t thread;
	bool has_thread;
	int signal_fd, wake_fd, output_fd;

	pthread_mutex_t lock; // over the rest, by which the reader's thread waits for this one
	pthread_cond_t has_progressed;
	uint64_t updated_ns; // when the last finished update began
	bool has_accounted;
};

// A launch cannot tell a misspelt probe from one that is yet to be loaded.
static void remind(struct tracer *tracer)
{
	struct sought *unmatched = search_unmatched_in_files(&tracer->catalog.search);

	if (!tracer->reminder_ns || clock_now_ns() < tracer->reminder_ns)
		return;
	tracer->reminder_ns = 0;
	if (unmatched && !tracer->catalog.postponed.count)
		diag_note("nothing loaded so far has '%s'%s", unmatched->pattern->text,
			  nearest_describe(&unmatched->nearest));
}

struct news {
	bool had_sigcont, is_output_closed;
};

static struct news wait_for_news(struct tracer *tracer, int stop, uint64_t deadline)
{
	struct supervisor *supervisor = tracer->supervisor;
	int fds[WATCH_FDS + 3] = { [WATCH_FDS] = stop, supervisor->wake_fd, supervisor->signal_fd };
	// With no events asked for, the output shows only that its reader has gone.
	struct pollfd polled[LENGTH(fds) + 1] = { [LENGTH(fds)].fd = supervisor->output_fd };
	uint64_t due = watch_wait_for(&tracer->watch, fds), now;
	struct timespec limit;
	struct signalfd_siginfo signal;
	struct news news = { 0 };
	eventfd_t ignored;

	for (size_t i = 0; i < LENGTH(fds); i++)
		polled[i] = (struct pollfd){ .fd = fds[i], .events = POLLIN };
	now = clock_now_ns();
	limit = clock_timespec(MAX(MIN(deadline, due), now) - now);
	ppoll(polled, LENGTH(polled), &limit, NULL);
	if (polled[WATCH_FDS + 1].revents)
		eventfd_read(supervisor->wake_fd, &ignored);
	while (polled[WATCH_FDS + 2].revents &&
	       read(supervisor->signal_fd, &signal, sizeof signal) > 0) {
		if (signal.ssi_signo == SIGCONT)
			news.had_sigcont = true;
		else
			launch_update(&tracer->launch);
	}
	news.is_output_closed = polled[LENGTH(fds)].revents;
	return news;
}

static bool is_target_gone(const struct tracer *tracer)
{
	return (tracer->launch.is_reaped || tracer->target->pids.count) &&
	       !tracer->watch.arming.processes;
}

// A process's exit event comes early in its exit, and tracepoints still fire after it.
static void await_last_exit(const struct tracer *tracer)
{
	AUTO_CLOSE int pidfd = pidfd_open(tracer->watch.last_exited, 0);

	if (pidfd >= 0 && tracer->tracepoint_count)
		process_await_exit(pidfd, LAST_EXIT_PATIENCE_MS);
}

static void publish_progress(struct supervisor *supervisor, uint64_t updated_ns, bool has_accounted)
{
	pthread_mutex_lock(&supervisor->lock);
	supervisor->updated_ns = updated_ns;
	supervisor->has_accounted = has_accounted;
	pthread_cond_broadcast(&supervisor->has_progressed);
	pthread_mutex_unlock(&supervisor->lock);
}

static void follow_target(struct tracer *tracer)
{
	while (!is_target_gone(tracer)) {
		uint64_t deadline =
			MIN(tracer->launch.stop_check_ns ?: NEVER, tracer->reminder_ns ?: NEVER);
		struct news news = wait_for_news(tracer, stop_fd(), deadline);
		uint64_t began = clock_now_ns();

		tracer->is_output_closed = news.is_output_closed;
		if (stop_requested() || news.is_output_closed ||
		    tracer_update(tracer, news.had_sigcont))
			return;
		publish_progress(tracer->supervisor, began, false);
		remind(tracer);
		launch_check_stop(&tracer->launch);
	}
	await_last_exit(tracer);
}

// A process that has only just started may have copied breakpoints that it is yet to run into.
static void linger(struct tracer *tracer)
{
	tracer->supervisor->output_fd = -1;
	while (clock_now_ns() < watch_linger_until(&tracer->watch)) {
		wait_for_news(tracer, -1, watch_linger_until(&tracer->watch));
		watch_update(&tracer->watch, false);
		watch_release(&tracer->watch);
	}
}

static void disarm(struct tracer *tracer)
{
	if (tracer->is_disarmed)
		return;
	tracer->is_disarmed = true;
	watch_disarm(&tracer->watch);
	// For a launch, the caller decides whether the command is to live on at all.
	if (tracer->has_started && (!tracer->launch.pid || tracer->failure))
		linger(tracer);
	watch_close(&tracer->watch, &tracer->engine.hooks);
	async_detach_tracepoints(&tracer->engine.hooks);
}

static void *supervise(void *context)
{
	struct tracer *tracer = context;

	follow_target(tracer);
	tracer->engine.control->scope.starting_pid = 0;
	stop_request();
	watch_account(&tracer->watch, engine_has_hits(&tracer->engine));
	publish_progress(tracer->supervisor, NEVER, true);
	disarm(tracer);
	return NULL;
}

// These two are for the supervisor alone. All others are for the reader, whose writes they must
// interrupt.
static int take_own_signals(void)
{
	sigset_t own;

	sigemptyset(&own);
	sigaddset(&own, SIGCHLD);
	sigaddset(&own, SIGCONT);
	pthread_sigmask(SIG_BLOCK, &own, NULL);
	return signalfd(-1, &own, SFD_CLOEXEC | SFD_NONBLOCK);
}

int supervisor_start(struct tracer *tracer, int output_fd)
{
	struct supervisor *supervisor = tracer->supervisor = xcalloc(1, sizeof *supervisor);
	sigset_t all, before;

	*supervisor = (struct supervisor){ .signal_fd = take_own_signals(),
					   .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
					   .output_fd = output_fd,
					   .lock = PTHREAD_MUTEX_INITIALIZER,
					   .has_progressed = PTHREAD_COND_INITIALIZER };
	if (supervisor->signal_fd < 0 || supervisor->wake_fd < 0)
		return diag_errno("cannot wait for events: %m; raise 'ulimit -Hn'");
	sigfillset(&all);
	sigdelset(&all, SIGBUS); // it comes of reading DWARF
	pthread_sigmask(SIG_SETMASK, &all, &before);
	if (!tracer_update(tracer, false)) {
		errno = pthread_create(&supervisor->thread, NULL, supervise, tracer);
		supervisor->has_thread = !errno;
		if (errno)
			tracer->failure = diag_errno("cannot start a thread: %m");
	}
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return supervisor->has_thread ? 0 : tracer->failure;
}

static void await_update(struct supervisor *supervisor, uint64_t time_ns)
{
	pthread_mutex_lock(&supervisor->lock);
	while (supervisor->has_thread && !supervisor->has_accounted &&
	       supervisor->updated_ns < time_ns)
		pthread_cond_wait(&supervisor->has_progressed, &supervisor->lock);
	pthread_mutex_unlock(&supervisor->lock);
}

void tracer_catch_up(struct tracer *tracer)
{
	uint64_t now = clock_now_ns();

	if (!tracer->supervisor)
		return;
	eventfd_write(tracer->supervisor->wake_fd, 1);
	await_update(tracer->supervisor, now);
}

const struct gaps *supervisor_account(struct tracer *tracer)
{
	stop_request();
	await_update(tracer->supervisor, NEVER);
	return &tracer->watch.gaps;
}

void supervisor_stop(struct tracer *tracer)
{
	struct supervisor *supervisor = tracer->supervisor;

	stop_request();
	if (supervisor && supervisor->has_thread)
		pthread_join(supervisor->thread, NULL);
	if (!tracer->has_started)
		launch_end(&tracer->launch, SIGKILL);
	disarm(tracer);
	if (supervisor) {
		close_pointee(&supervisor->signal_fd);
		close_pointee(&supervisor->wake_fd);
	}
	free(supervisor);
	tracer->supervisor = NULL;
}

// A pid that has gone to another process since has lost its bit.
void supervisor_end_command(struct tracer *tracer)
{
	for (struct process *process = tracer->watch.arming.processes; process;
	     process = process->hh.next) {
		AUTO_CLOSE int pidfd = pidfd_open(process->pid, 0);

		if (process->pid != tracer->launch.pid &&
		    members_include(&tracer->watch, process->pid))
			pidfd_send_signal(pidfd, SIGTERM, NULL, 0);
	}
	launch_end(&tracer->launch, SIGTERM);
}
