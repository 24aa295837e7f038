// A tracing run from start to end: the supervisor arms, and this one reads and reports.
#include "cli/collect.h"
#include "cli/commands.h"
#include "cli/verdict.h"
#include "common/stop.h"
#include "engine/results.h"
#include "engine/supervisor.h"

#include <errno.h>

static void start_output(void *sink)
{
	sink_start(sink);
}

static bool is_our_failure(const struct run *run)
{
	return run->tracer.failure || run->has_failed ||
	       (run->report.sink.error && run->report.sink.error != EPIPE);
}

// The user has asked for the run to end, and the command was started for the run.
static void end_command(struct run *run)
{
	struct tracer *tracer = &run->tracer;

	if (!tracer->launch.pid || tracer->launch.is_reaped || is_our_failure(run))
		return;
	diag_note("%s, so the command gets SIGTERM",
		  engine_is_at_limit(&tracer->engine)		       ? "-n is reached"
		  : stop_time_is_up()				       ? "the time of -d is up"
		  : run->report.sink.error || tracer->is_output_closed ? "the output was closed"
								       : "the run was ended");
	supervisor_end_command(tracer);
}

// A run that turns out to have been a mistake leaves an older file as it was.
static bool keeps_output(const struct run *run, const struct totals *totals)
{
	return run->report.sink.is_pending && !run->tracer.is_checked && !totals_hits(totals) &&
	       (run->tracer.failure || !run->query->target.waits);
}

static int finish(struct run *run)
{
	struct tracer *tracer = &run->tracer;
	const struct gaps *gaps = supervisor_account(tracer);
	struct totals totals = engine_totals(&tracer->engine);

	// Else the supervisor disarms while we write the rest.
	if (tracer->launch.pid) {
		supervisor_stop(tracer);
		end_command(run);
	}
	if (keeps_output(run, &totals)) {
		report_close(&run->report, NULL);
	} else {
		collect_the_rest(run, &totals);
		totals.gaps = gaps;
		run->has_failed |= report_close(&run->report, &totals) != 0;
	}
	supervisor_stop(tracer);
	if (tracer->launch.pid && !tracer->launch.is_reaped)
		diag_note("tracing has ended; the command, pid %d, runs on untraced",
			  tracer->launch.pid);
	run->has_failed |= verdict_give(tracer, &totals) != 0;
	launch_wait(&tracer->launch);
	return tracer->failure ?: run->has_failed ? EXIT_FAILURE : tracer->launch.status;
}

static int trace(struct run *run)
{
	struct tracer *tracer = &run->tracer;
	int status;

	tracer->on_start = start_output;
	tracer->on_start_context = &run->report.sink;
	if (!(status = supervisor_start(tracer, run->report.sink.fd))) {
		collect_until_stopped(run);
		supervisor_account(tracer);
	}
	if (!status && tracer->has_started)
		return finish(run);
	supervisor_stop(tracer);
	report_close(&run->report, NULL);
	return status ?: tracer->failure ?: tracer->launch.pid ? EXIT_FAILURE : EXIT_SUCCESS;
}

int command_run(const struct query *query)
{
	struct run *run = xcalloc(1, sizeof *run);
	int status;

	run->query = query;
	stop_init();
	status = tracer_open(&run->tracer, query);
	if (!status && report_open(&run->report, query, run->tracer.plan.sites))
		status = EXIT_FAILURE;
	if (status)
		supervisor_stop(&run->tracer);
	else
		status = trace(run);
	tracer_close(&run->tracer);
	free(run);
	return status;
}
