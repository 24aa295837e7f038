#include "engine/tracer.h"

#include "common/clock.h"
#include "common/stop.h"
#include "engine/farewell.h"
#include "target/tracepoint.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/pidfd.h>
#include <sys/resource.h>

#define REMINDER_NS (2 * NS_PER_S)

static struct binary *identify(void *context, int fd, const struct notice *notice)
{
	struct tracer *tracer = context;
	struct binary *binary;

	if (!query_has_source(tracer->query, false))
		return NULL;
	binary = catalog_add(&tracer->catalog, fd, notice->mapping.path, notice->thread);
	if (binary && binary->anchors.count && !notice->is_from_scan && !tracer->launch.pid &&
	    !tracer->has_explained_anchors) {
		tracer->has_explained_anchors = true;
		diag_note(
			"hits just after %s is loaded may be missed, as its layout keeps the kernel from raising semaphores sooner; launch it with --, or link it with -z separate-loadable-segments",
			binary->path);
	}
	return binary;
}

static int add_tracepoint(void *context, const struct source *source, int id)
{
	struct tracer *tracer = context;
	struct problem problem;
	int first_step = plan_add(&tracer->plan, source, &problem);

	if (first_step < 0) {
		problem_report(&problem);
		tracer->failure = EXIT_USAGE;
		return -1;
	}
	if (engine_install(&tracer->engine, &tracer->plan))
		return -1;
	if (engine_attach_tracepoint(&tracer->engine, id, first_step))
		return diag_fail(
			"cannot attach to the tracepoint %s:%s: %m; run with sudo, or leave it out",
			source->provider, source->name);
	return 0;
}

// A file that is named outright is armed before any process maps it.
static int add_named_file(struct tracer *tracer)
{
	const struct target *target = &tracer->query->target;
	char *path = NULL;
	int fd;

	if (!target->file || !query_has_source(tracer->query, false) ||
	    (target_has_processes(target) &&
	     ((target->pids.count && !target->follows) || !file_choice_for(target->file).is_here)))
		return 0;
	if ((fd = resolve_open(target->file, &path)) >= 0)
		catalog_add(&tracer->catalog, fd, path, 0);
	tracer->catalog.is_complete = !target_has_processes(target);
	close_pointee(&fd);
	tracer->rewrites.named_path = path;
	return fd < 0 ? EXIT_FAILURE : tracer->catalog.failure;
}

// Checks the query against the sites, once every pattern has some.
static int check_plan(struct tracer *tracer)
{
	struct problem problem;

	if (tracer->catalog.failure || tracer->is_checked ||
	    search_unmatched(&tracer->catalog.search) >= 0)
		return tracer->catalog.failure;
	tracer->is_checked = true;
	if (!plan_check(&tracer->plan, &problem))
		return 0;
	problem_report(&problem);
	return EXIT_USAGE;
}

static int require_matches(struct tracer *tracer)
{
	const pid_list *pids = &tracer->query->target.pids;
	int unmatched = search_unmatched(&tracer->catalog.search);

	if (tracer->catalog.failure)
		return tracer->catalog.failure;
	if (unmatched >= 0 && pids->count && !process_live_thread(pids->items[0]))
		return -diag_fail("process %d has exited; to catch a short one, launch it with --",
				  pids->items[0]);
	if (unmatched >= 0)
		return -search_explain(&tracer->catalog.search, unmatched);
	return tracer->plan.site_count ? 0 : -diag_fail("none of the probe's sites can be armed");
}

static bool has_anchors(const struct catalog *catalog)
{
	vec_each(binary, &catalog->binaries)
		if ((*binary)->anchors.count)
			return true;
	return false;
}

static int start_watch(struct tracer *tracer)
{
	const struct query *query = tracer->query;

	if (tracer->is_watching || !(target_has_processes(&query->target) || query->has_stack ||
				     has_anchors(&tracer->catalog)))
		return 0;
	tracer->watch = (struct watch){ .target = &query->target,
					.identify = identify,
					.context = tracer,
					.members = tracer->engine.members,
					.cgroup_id = &tracer->engine.control->cgroup_id,
					.unwinder = tracer->unwinder };
	tracer->is_watching = !watch_start(&tracer->watch, tracer->launch.pid);
	return tracer->is_watching ? 0 : -1;
}

// A link for each site on older kernels, and a pidfd for each process.
static int raise_file_limit(void)
{
	enum { FILES_NEEDED = 64 };
	struct rlimit limit;

	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
	return limit.rlim_max < FILES_NEEDED
		       ? diag_fail(
				 "too few open files are allowed; raise 'ulimit -n' to %d or more",
				 FILES_NEEDED)
		       : 0;
}

int tracer_open(struct tracer *tracer, const struct query *query)
{
	const struct target *target = &query->target;
	int status;

	*tracer = (struct tracer){ .query = query,
				   .rewrites.fd = -1,
				   .lock = PTHREAD_MUTEX_INITIALIZER,
				   .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
				   .arming = { .engine = &tracer->engine,
					       .catalog = &tracer->catalog,
					       .watch = &tracer->watch },
				   .unwinder = query->has_stack ? unwinder_new() : NULL };
	plan_init(&tracer->plan, query);
	catalog_init(&tracer->catalog, &tracer->plan, uprobe_has_safe_optimisation());
	vec_each(pid, &target->pids) {
		AUTO_CLOSE int pidfd = process_open(*pid);

		if (pidfd < 0)
			return EXIT_FAILURE;
	}
	if ((status = add_named_file(tracer)))
		return status;
	if (target->file && !target_has_processes(target) && query_has_source(query, false) &&
	    (status = require_matches(tracer)))
		return status;
	if (target->command && launch_prepare(&tracer->launch, target))
		return EXIT_FAILURE;
	if (raise_file_limit() || engine_open(&tracer->engine, query) ||
	    (query_has_source(query, true) && tracepoints_each(query, add_tracepoint, tracer)) ||
	    start_watch(tracer))
		return tracer->failure ?: EXIT_FAILURE;
	if (!target->command && !target->waits && (status = require_matches(tracer)))
		return status;
	return check_plan(tracer);
}

static void announce(struct tracer *tracer)
{
	size_t sites = tracer->plan.site_count, files = tracer->catalog.binaries.count;
	char *place = files == 1 ? xasprintf(" in %s", tracer->catalog.binaries.items[0]->path)
		      : files	 ? xasprintf(" in %zu files", files)
				 : xstrdup("");

	engine_start(&tracer->engine);
	if (sites)
		diag_note("tracing %zu site%s%s", sites, sites == 1 ? "" : "s", place);
	else
		diag_note("tracing, as soon as a file with the probe is loaded");
	free(place);
	if (tracer->query->duration_ns)
		stop_after(tracer->query->duration_ns);
	tracer->reminder_ns = tracer->query->target.command ? clock_now_ns() + REMINDER_NS : 0;
	tracer->has_started = true;
}

static int update(void *context)
{
	struct tracer *tracer = context;

	pthread_mutex_lock(&tracer->lock);
	rewrites_update(&tracer->rewrites, &tracer->catalog);
	tracer->failure = -start_watch(tracer); // a file's new content may need one
	if (tracer->is_watching)
		watch_update(&tracer->watch);
	if (!tracer->failure && !(tracer->failure = check_plan(tracer)))
		tracer->failure = -arming_update(&tracer->arming);
	if (!tracer->failure && !tracer->has_started &&
	    (!tracer->launch.pid || tracer->launch.has_execed))
		announce(tracer);
	pthread_mutex_unlock(&tracer->lock);
	return -(tracer->failure != 0);
}

void tracer_catch_up(struct tracer *tracer)
{
	pthread_mutex_lock(&tracer->lock);
	watch_update(&tracer->watch);
	if (tracer->watch.changed.count)
		eventfd_write(tracer->wake_fd, 1);
	pthread_mutex_unlock(&tracer->lock);
}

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

static pid_t leaving(void *context, pid_t thread)
{
	return engine_take_leaving(&((struct tracer *)context)->engine, thread);
}

static void *supervise(void *context)
{
	struct tracer *tracer = context;
	struct launch *launch = &tracer->launch;

	launch->arm = update;
	launch->leaving = leaving;
	launch->context = tracer;
	if (launch->pid && launch_release(launch))
		tracer->failure = EXIT_FAILURE;
	while (!tracer->failure && wait_for_news(tracer) && !update(tracer))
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

int tracer_start(struct tracer *tracer, int output_fd)
{
	sigset_t all, before;

	tracer->output_fd = output_fd;

	// Among many busy threads, a fair share of the CPU would not keep up with their hits. The
	// launched command is forked already, and a refusal leaves us where we were.
	if (!getpriority(PRIO_PROCESS, 0))
		setpriority(PRIO_PROCESS, 0, PRIO_MIN);
	if (update(tracer))
		return tracer->failure;

	// Signals are for the reader, as they must interrupt its writes.
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	errno = pthread_create(&tracer->thread, NULL, supervise, tracer);
	tracer->has_thread = !errno;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return tracer->has_thread ? 0 : -diag_fail("cannot start a thread: %m");
}

void tracer_stop(struct tracer *tracer)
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

void tracer_close(struct tracer *tracer)
{
	engine_close(&tracer->engine);
	watch_free(&tracer->watch);
	catalog_free(&tracer->catalog);
	plan_free(&tracer->plan);
	if (tracer->unwinder)
		unwinder_free(tracer->unwinder);

	free(tracer->rewrites.named_path);
	close(tracer->wake_fd);
}
