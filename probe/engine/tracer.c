#include "engine/tracer.h"

#include "common/clock.h"
#include "elf/debuginfod.h"
#include "engine/patch_points.h"
#include "engine/tracepoints.h"
#include "source/source.h"
#include "source/unused_signatures.h"
#include "stub/stub.h"

#include <signal.h>

#define REMINDER_NS (2 * NS_PER_S)

// Returns its first step.
static int install_tracepoint(struct tracer *tracer, struct site *site)
{
	struct step_range range;
	int error = plan_add(&tracer->plan, site);

	if (error < 0)
		return error;
	error = engine_install(&tracer->engine, &tracer->plan, &tracer->plan.steps, &range);
	tracer->plan.steps.count = 0;
	if (error)
		return diag_error(
			-error,
			"too much to do at %zu tracepoints; name fewer or simplify the expressions",
			tracer->tracepoint_count);
	return (int)range.first;
}

static int add_tracepoint(void *context, struct site *site)
{
	struct tracer *tracer = context;
	int first_step, first_step_32 = 0, error;

	tracer->tracepoint_count++;
	if ((first_step = install_tracepoint(tracer, site)) < 0)
		return first_step;
	if (site->tracepoint.for_32_bit &&
	    (first_step_32 = install_tracepoint(tracer, site->tracepoint.for_32_bit)) < 0)
		return first_step_32;
	if ((error = tracepoints_attach(&tracer->engine, site, first_step, first_step_32)))
		return diag_error(
			-error,
			"cannot attach to the tracepoint %s:%s: %s; run with sudo, or leave it out",
			site->provider, site->name, strerror(-error));
	return 0;
}

// A file that is named outright is known before any process maps it.
static int add_named_file(struct tracer *tracer)
{
	const struct target *target = tracer->target;
	struct watch *watch = &tracer->watch;
	char *path = NULL;

	if (!target->file || !questions_use_files(tracer->questions) ||
	    (target_has_processes(target) &&
	     ((target->pids.count && !target->follows) || !file_choice_for(target->file).is_here)))
		return 0;

	AUTO_CLOSE int fd = resolve_open(target->file, &path);
	if (fd >= 0 && !fstat(fd, &watch->named_status) &&
	    (watch->named = catalog_add_named(&tracer->catalog, fd, path)))
		watch->named->is_pinned = true;
	watch->named_path = resolve_file(target->file);
	free(path);
	return fd < 0 ? fd : tracer->catalog.failure;
}

// Checks the questions against the sites, once every pattern has some.
static int check_plan(struct tracer *tracer)
{
	int error;

	if (tracer->catalog.failure || tracer->is_checked || tracer->catalog.postponed.count ||
	    search_unmatched_in_files(&tracer->catalog.search) ||
	    search_expects_more(&tracer->catalog.search))
		return tracer->catalog.failure;
	if (!tracer->plan.schema_count)
		return diag_error(ENOENT, "none of the probe's sites can be armed");
	error = plan_check(&tracer->plan);
	tracer->is_checked = !error;
	return error;
}

static int require_matches(struct tracer *tracer)
{
	const pid_list *pids = &tracer->target->pids;
	struct sought *unmatched = search_unmatched_in_files(&tracer->catalog.search);

	if (tracer->catalog.failure || !unmatched)
		return check_plan(tracer);
	if (pids->count && !process_live_thread(pids->items[0]))
		return diag_error(ESRCH,
				  "process %d has exited; to catch a short one, launch it with --",
				  pids->items[0]);
	return search_explain(&tracer->catalog.search, unmatched);
}

int tracer_open(struct tracer *tracer, const struct target *target, const question_list *questions)
{
	int error;

	*tracer = (struct tracer){ .target = target,
				   .questions = questions,
				   .unwinder = questions_need_unwinder(questions) ? unwinder_new()
										  : NULL };
	plan_init(&tracer->plan, questions);
	catalog_init(&tracer->catalog, &tracer->plan, target);
	watch_init(&tracer->watch, target, questions_use_files(questions), &tracer->engine,
		   &tracer->catalog);
	if ((error = process_check_all(target) ?: add_named_file(tracer)))
		return error;
	if (target->file && !target_has_processes(target) &&
	    !questions_use_source(questions, SOURCE_TRACEPOINT) &&
	    (error = require_matches(tracer)))
		return error;
	return target->command ? launch_prepare(&tracer->launch, target) : 0;
}

int tracer_load(struct tracer *tracer, bool has_intervals)
{
	const struct target *target = tracer->target;
	int error = engine_open(&tracer->engine, target, tracer->questions, has_intervals);

	if (error)
		return error;
	catalog_use_engine(&tracer->catalog, &tracer->engine);
	tracer->watch.unwinder = tracer->unwinder;
	tracer->watch.launched = tracer->launch.pid;
	if (!(error = watch_open(&tracer->watch)) && tracer->watch.has_files)
		uprobe_warm_up(&tracer->engine.hooks);
	error = error ?: programs_finish(&tracer->engine.programs);
	tracer->backend = tracer->watch.patches ? stubs_backend(patches_stubs(&tracer->watch))
						: &tracer->engine.backend;
	if (!error && questions_use_source(tracer->questions, SOURCE_TRACEPOINT))
		error = tracepoint_source.each_site(&tracer->catalog.search, NULL, add_tracepoint,
						    tracer);
	if (error)
		return error;
	return target->command || target->waits ? check_plan(tracer) : require_matches(tracer);
}

// The end of the line that announces the run, to free.
static char *describe_patches(const struct tracer *tracer, size_t sites, size_t unloaded)
{
	size_t patched = MIN(sites - unloaded, patches_count(&tracer->watch));
	double pause_ms = (double)patches_longest_pause_ns(&tracer->watch) / NS_PER_MS;
	char later[64] = "", pause[64] = "";

	if (!tracer->target->is_in_process)
		return xstrdup("");
	if (unloaded)
		snprintf(later, sizeof later, ", %zu not loaded yet", unloaded);
	if (pause_ms)
		snprintf(pause, sizeof pause, "; a thread paused for %.1f ms", pause_ms);
	return xasprintf(": %zu patched, %zu with uprobes%s%s", patched, sites - unloaded - patched,
			 later, pause);
}

static void announce(struct tracer *tracer)
{
	const struct target *target = tracer->target;
	size_t sites = tracer->tracepoint_count, unloaded = 0, files = 0;
	const char *path = NULL;
	char *where, *how;

	vec_each(binary, &tracer->catalog.binaries)
		if (!(*binary)->is_only_unwinder) {
			size_t count =
				(*binary)->markers.sites.count - patch_points_further_ways(*binary);

			sites += count;
			unloaded += (*binary)->was_loaded ? 0 : count;
			path = (*binary)->path;
			files++;
		}
	where = files == 1 ? xasprintf(" in %s", path)
		: files	   ? xasprintf(" in %zu files", files)
			   : xstrdup("");
	if (!target->command && !target->waits)
		unused_signatures_report(&tracer->catalog.search.unused_signatures);
	tracer->watch.gaps.started_ns = tracer->watch.gaps.started_ns ?: clock_now_ns();
	engine_start(&tracer->engine);
	if (tracer->watch.patches)
		stubs_start(patches_stubs(&tracer->watch));
	how = describe_patches(tracer, sites, unloaded);
	tracer->has_started = true;
	if (sites)
		diag_note("tracing %zu site%s%s%s", sites, sites == 1 ? "" : "s", where, how);
	else
		diag_note("tracing, as soon as a file with the probe is loaded");
	free(where);
	free(how);
	tracer->on_started(tracer->callback_context);
	tracer->reminder_ns = target->command ? clock_now_ns() + REMINDER_NS : 0;
}

static void start(struct tracer *tracer)
{
	struct launch *launch = &tracer->launch;

	if (tracer->watch.links.has_failed) {
		tracer->failure = -EIO;
		return;
	}
	if (tracer->is_checked && !launch->is_released)
		tracer->on_accepted(tracer->callback_context);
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
	return tracer->failure;
}

bool tracer_has_hits(const struct tracer *tracer)
{
	for (size_t i = 0; i < tracer->questions->count; i++)
		if (tracer->backend->ops->totals(tracer->backend, i).hits)
			return true;
	return false;
}

void tracer_close(struct tracer *tracer)
{
	watch_free(&tracer->watch);
	catalog_free(&tracer->catalog);
	debuginfod_stop();
	engine_close(&tracer->engine);
	plan_free(&tracer->plan);
	if (tracer->unwinder)
		unwinder_free(tracer->unwinder);
}
