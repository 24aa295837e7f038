#include "engine/tracer.h"

#include "common/clock.h"
#include "common/stop.h"
#include "plan/describe.h"
#include "target/tracepoint.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>

#define REMINDER_NS (2 * NS_PER_S)

static int add_tracepoint(void *context, const struct source *source, int id)
{
	struct tracer *tracer = context;
	struct step_range range;
	struct problem problem;

	if (plan_add(&tracer->plan, source, &problem) < 0) {
		problem_report(&problem);
		tracer->failure = EXIT_USAGE;
		return -1;
	}
	errno = -engine_install(&tracer->engine, &tracer->plan, &tracer->plan.steps, &range);
	tracer->plan.steps.count = 0;
	tracer->tracepoint_count++;
	if (errno == ENOSPC)
		return diag_fail(
			"too much to do at %zu tracepoints; name fewer or simplify the expressions",
			tracer->tracepoint_count);
	if (errno || engine_attach_tracepoint(&tracer->engine, id, range.first))
		return diag_fail(
			"cannot attach to the tracepoint %s:%s: %m; run with sudo, or leave it out",
			source->provider, source->name);
	return 0;
}

// A file that is named outright is known before any process maps it.
static int add_named_file(struct tracer *tracer)
{
	const struct target *target = &tracer->query->target;
	struct watch *watch = &tracer->watch;
	char *path = NULL;

	if (!target->file || !query_has_source(tracer->query, false) ||
	    (target_has_processes(target) &&
	     ((target->pids.count && !target->follows) || !file_choice_for(target->file).is_here)))
		return 0;

	AUTO_CLOSE int fd = resolve_open(target->file, &path);
	if (fd >= 0 && !fstat(fd, &watch->named_status) &&
	    (watch->named = catalog_add_named(&tracer->catalog, fd, path)))
		watch->named->is_pinned = true;
	watch->named_path = resolve_file(target->file);
	free(path);
	return fd < 0 ? EXIT_FAILURE : tracer->catalog.failure;
}

// Checks the query against the sites, once every pattern has some.
static int check_plan(struct tracer *tracer)
{
	struct problem problem;

	if (tracer->catalog.failure || tracer->is_checked ||
	    search_unmatched(&tracer->catalog.search) >= 0)
		return tracer->catalog.failure;
	if (!tracer->plan.site_count)
		return -diag_fail("none of the probe's sites can be armed");
	if (plan_check(&tracer->plan, &problem)) {
		problem_report(&problem);
		return EXIT_USAGE;
	}
	tracer->is_checked = true;
	return 0;
}

static int require_matches(struct tracer *tracer)
{
	const pid_list *pids = &tracer->query->target.pids;
	int unmatched = search_unmatched(&tracer->catalog.search);

	if (tracer->catalog.failure || unmatched < 0)
		return check_plan(tracer);
	if (pids->count && !process_live_thread(pids->items[0]))
		return -diag_fail("process %d has exited; to catch a short one, launch it with --",
				  pids->items[0]);
	return -search_explain(&tracer->catalog.search, unmatched);
}

// A link for each site on older kernels.
static int raise_file_limit(void)
{
	enum { FILES_NEEDED = 64, FILES_READY = 4096 };
	struct rlimit limit;

	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
	// Once there are threads, each doubling of the table waits for a grace period.
	close(fcntl(STDERR_FILENO, F_DUPFD, MIN(limit.rlim_max, FILES_READY) - 1));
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
				   .unwinder = query->has_stack ? unwinder_new() : NULL };
	plan_init(&tracer->plan, query);
	catalog_init(&tracer->catalog, &tracer->plan);
	watch_init(&tracer->watch, query, &tracer->engine, &tracer->catalog);
	vec_each(pid, &target->pids)
		if (!target_matched_by_name(target, pid) && process_check(*pid))
			return EXIT_FAILURE;
	if ((status = add_named_file(tracer)))
		return status;
	if (target->file && !target_has_processes(target) && !query_has_source(query, true) &&
	    (status = require_matches(tracer)))
		return status;
	if (target->command && launch_prepare(&tracer->launch, target))
		return EXIT_FAILURE;
	// Among many busy threads, a fair share of the CPU would not keep up with their hits. The
	// launched command is forked already, and a refusal leaves us where we were.
	if (!getpriority(PRIO_PROCESS, 0))
		setpriority(PRIO_PROCESS, 0, PRIO_MIN);
	if (raise_file_limit() || engine_open(&tracer->engine, query))
		return EXIT_FAILURE;
	catalog_use_engine(&tracer->catalog, &tracer->engine);
	tracer->watch.unwinder = tracer->unwinder;
	tracer->watch.launched = tracer->launch.pid;
	if (watch_open(&tracer->watch) || programs_finish(&tracer->engine.programs) ||
	    (query_has_source(query, true) && tracepoints_each(query, add_tracepoint, tracer)))
		return tracer->failure ?: EXIT_FAILURE;
	return target->command || target->waits ? check_plan(tracer) : require_matches(tracer);
}

static void announce(struct tracer *tracer)
{
	const struct target *target = &tracer->query->target;
	size_t sites = tracer->tracepoint_count, files = tracer->catalog.binaries.count;
	char *place = files == 1 ? xasprintf(" in %s", tracer->catalog.binaries.items[0]->path)
		      : files	 ? xasprintf(" in %zu files", files)
				 : xstrdup("");

	vec_each(binary, &tracer->catalog.binaries)
		sites += (*binary)->markers.sites.count;
	if (!target->command && !target->waits)
		plan_report_unused_signatures(tracer->query);
	tracer->watch.gaps.started_ns = tracer->watch.gaps.started_ns ?: clock_now_ns();
	engine_start(&tracer->engine);
	tracer->has_started = true;
	if (sites)
		diag_note("tracing %zu site%s%s", sites, sites == 1 ? "" : "s", place);
	else
		diag_note("tracing, as soon as a file with the probe is loaded");
	free(place);
	if (tracer->query->duration_ns)
		stop_after(tracer->query->duration_ns);
	tracer->reminder_ns = target->command ? clock_now_ns() + REMINDER_NS : 0;
}

static void start(struct tracer *tracer)
{
	struct launch *launch = &tracer->launch;

	if (tracer->watch.links.has_failed) {
		tracer->failure = EXIT_FAILURE;
		return;
	}
	if (tracer->is_checked && !launch->is_released)
		tracer->on_start(tracer->on_start_context);
	if (launch->pid && !launch->is_released) {
		tracer->watch.gaps.started_ns = clock_now_ns();
		engine_start_at_exec(&tracer->engine, launch->pid);
		launch_release(launch);
	} else if (!launch->pid || tracer->watch.has_launched_execed) {
		announce(tracer);
	}
}

int tracer_update(struct tracer *tracer, bool had_sigcont)
{
	watch_update(&tracer->watch, had_sigcont);
	tracer->failure = check_plan(tracer);
	if (!tracer->failure && !tracer->has_started)
		start(tracer);
	// A mistake that shows at the command's exec is found before it has done anything.
	if (tracer->failure && !tracer->has_started)
		launch_end(&tracer->launch, SIGKILL);
	watch_release(&tracer->watch);
	return -(tracer->failure != 0);
}

void tracer_close(struct tracer *tracer)
{
	watch_free(&tracer->watch);
	catalog_free(&tracer->catalog);
	engine_close(&tracer->engine);
	plan_free(&tracer->plan);
	if (tracer->unwinder)
		unwinder_free(tracer->unwinder);
}
