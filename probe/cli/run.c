// A tracing run from start to end: the supervisor arms, and this one reads and reports.
#include "cli/collect.h"
#include "cli/commands.h"
#include "cli/verdict.h"
#include "common/stop.h"
#include "engine/supervisor.h"

static int trace(struct run *run)
{
	struct tracer *tracer = &run->tracer;
	int status = supervisor_start(tracer, run->report.sink.fd);
	struct totals totals;

	if (!status)
		collect_until_stopped(run);
	// Else the supervisor disarms while we write the rest.
	if (status || tracer->launch.pid)
		supervisor_stop(tracer);
	if (status || !tracer->has_started) {
		report_close(&run->report, NULL);
		return status ?: tracer->failure;
	}
	collect_the_rest(run, &totals);
	run->has_failed |= report_close(&run->report, &totals) != 0;
	supervisor_stop(tracer);
	run->has_failed |= verdict_give(tracer, &totals) != 0;
	return tracer->failure ?: run->has_failed ? EXIT_FAILURE : tracer->launch.status;
}

int command_run(const struct query *query)
{
	struct run *run = xcalloc(1, sizeof *run);
	int status;

	run->query = query;
	stop_init();
	status = tracer_open(&run->tracer, query);
	// Only now is an older file of that name overwritten.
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
