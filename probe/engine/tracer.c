#include "engine/tracer.h"

#include "common/clock.h"
#include "common/stop.h"
#include "target/tracepoint.h"

#include <sys/eventfd.h>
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
					.cgroup_id = &tracer->engine.control->scope.cgroup_id,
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

int tracer_update(struct tracer *tracer)
{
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
