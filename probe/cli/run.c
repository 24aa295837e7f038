// A tracing run from start to end: the supervisor arms, and this thread reads and reports.
#include "cli/closing_notes.h"
#include "cli/collect.h"
#include "cli/commands.h"
#include "cli/launch_signals.h"
#include "cli/recorder.h"
#include "common/stop.h"
#include "engine/supervisor.h"
#include "output/exporter.h"

#include <fcntl.h>
#include <sys/resource.h>

struct run {
	const struct request *request;
	struct tracer tracer;
	struct decoder decoder;
	struct collector collector;
	struct report report;
	// For `record`, this takes the hits, and the report only counts them.
	struct recorder *recorder;
};

static void start_output(void *context)
{
	struct run *run = context;

	if (run->recorder)
		recorder_start(run->recorder);
	sink_start(&run->report.sink);
}

static void start_clock(void *run)
{
	uint64_t duration_ns = ((struct run *)run)->request->duration_ns;

	if (duration_ns)
		stop_after(duration_ns);
}

static void catch_up(void *tracer)
{
	tracer_catch_up(tracer);
}

static bool is_our_failure(const struct run *run)
{
	return run->tracer.failure || run->collector.error ||
	       (run->recorder && run->recorder->writer.error) ||
	       (run->report.sink.error && run->report.sink.error != -EPIPE);
}

// The user has asked for the run to end, and the command was started for the run.
static void end_command(struct run *run)
{
	struct tracer *tracer = &run->tracer;
	const struct backend *backend = run->collector.backend;

	if (!tracer->launch.pid || tracer->launch.is_reaped || is_our_failure(run))
		return;
	diag_note("%s, so the command gets SIGTERM",
		  backend->ops->is_at_limit(backend)		       ? "-n is reached"
		  : stop_time_is_up()				       ? "the time of -d is up"
		  : run->report.sink.error || tracer->is_output_closed ? "the output was closed"
								       : "the run was ended");
	supervisor_end_command(tracer);
}

// A run that turns out to have been a mistake leaves an older file as it was.
static bool keeps_output(const struct run *run)
{
	bool is_pending =
		run->recorder ? !run->recorder->writer.has_started : run->report.sink.is_pending;

	return is_pending && !run->tracer.is_checked && !tracer_has_hits(&run->tracer) &&
	       !run->tracer.catalog.postponed.count &&
	       (run->tracer.failure || !run->request->target.waits);
}

static void stop_serving(struct run *run)
{
	exporter_close(run->report.exporter);
	run->report.exporter = NULL;
}

// Hits that have expired under --last count as filtered.
static int finish_recording(struct run *run, struct totals *totals)
{
	const struct writer *writer = &run->recorder->writer;
	int error = recorder_finish(run->recorder);

	run->report.answers->streamed = writer->written + writer->unwritten;
	run->report.answers->unwritten = writer->unwritten;
	totals->outcomes[OUTCOME_FILTERED] += writer->expired;
	return error;
}

static int finish(struct run *run)
{
	struct tracer *tracer = &run->tracer;
	struct totals totals[QUESTIONS_MAX];
	bool has_succeeded = true;

	// Else the supervisor disarms while we write the rest.
	if (tracer->launch.pid) {
		supervisor_stop(tracer);
		end_command(run);
	}
	if (keeps_output(run)) {
		collect_totals(&run->collector, totals);
		report_discard(&run->report);
	} else {
		collect_the_rest(&run->collector, totals);
		run->report.is_in_process = run->request->target.is_in_process;
		run->report.patched_sites = patches_count(&tracer->watch);
		has_succeeded = !run->recorder || !finish_recording(run, totals);
		has_succeeded &= !report_close(&run->report, totals) && !run->collector.error;
	}
	stop_serving(run);
	supervisor_stop(tracer);
	if (tracer->launch.pid && !tracer->launch.is_reaped)
		diag_note("tracing has ended; the command, pid %d, runs on untraced",
			  tracer->launch.pid);
	has_succeeded &= closing_notes_give(tracer, totals, is_our_failure(run));
	launch_wait(&tracer->launch);
	return exit_status_of(tracer->failure)
		       ?: has_succeeded ? launch_exit_status(&tracer->launch)
					: EXIT_FAILURE;
}

static int trace(struct run *run)
{
	struct tracer *tracer = &run->tracer;
	int error;

	tracer->on_accepted = start_output;
	tracer->on_started = start_clock;
	tracer->callback_context = run;
	run->collector = (struct collector){ .request = run->request,
					     .backend = tracer->backend,
					     .report = &run->report,
					     .decoder = &run->decoder,
					     .unwinder = tracer->unwinder,
					     .catch_up = catch_up,
					     .catch_up_context = tracer };
	if (run->recorder) {
		run->collector.recorder = run->collector.handler_context = run->recorder;
		run->collector.handler = recorder_take_trigger;
		run->recorder->sleep_log = &run->collector.sleeps;
	}
	if (run->report.exporter)
		exporter_start(run->report.exporter, tracer->plan.schemas,
			       tracer->plan.schema_count);
	if (!(error = supervisor_start(tracer, run->recorder ? -1 : run->report.sink.fd))) {
		collect_until_stopped(&run->collector);
		supervisor_account(tracer);
	}
	if (!error && tracer->has_started)
		return finish(run);
	supervisor_stop(tracer);
	report_discard(&run->report);
	return exit_status_of(error ?: tracer->failure)
		       ?: tracer->launch.pid ? EXIT_FAILURE
					     : EXIT_SUCCESS;
}

// Among many busy threads, a fair share of the CPU would not keep up with their hits. It applies to
// this thread and those that it starts later. A refusal leaves us where we were.
static void raise_priority(void)
{
	if (!getpriority(PRIO_PROCESS, 0))
		setpriority(PRIO_PROCESS, 0, PRIO_MIN);
}

static int raise_file_limit(void)
{
	enum { FILES_NEEDED = 64, FILES_READY = 4096 };
	struct rlimit limit;

	// Older kernels need a link for each site.
	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
	// Once there are threads, each doubling of the table waits for a grace period.
	close(fcntl(STDERR_FILENO, F_DUPFD, MIN(limit.rlim_max, FILES_READY) - 1));
	if (limit.rlim_max < FILES_NEEDED)
		return diag_error(EMFILE,
				  "too few open files are allowed; raise 'ulimit -n' to %d or more",
				  FILES_NEEDED);
	return 0;
}

// A launched command is forked first, so that it inherits no limit, priority or socket of ours. The
// exporter's thread starts before the priority rises, so that clients cannot take the CPU with it.
static int open_run(struct run *run)
{
	const struct request *request = run->request;
	static const struct output_options only_counts = { 0 };
	const struct output_options *output = run->recorder ? &only_counts : &request->output;
	struct report *report = &run->report;
	int error = tracer_open(&run->tracer, &request->target, &request->questions);

	if (run->recorder && !error)
		error = recorder_open(run->recorder, request);
	if (error)
		return error;
	if (run->tracer.launch.pid)
		launch_signals_install(&run->tracer.launch);
	*report = (struct report){ .questions = &request->questions,
				   .options = output,
				   .decoder = &run->decoder,
				   .gaps = &run->tracer.watch.gaps };
	if (run->recorder)
		recorder_take_signal(run->recorder);
	error = raise_file_limit();
	if (!error && output->listen)
		error = exporter_open(&report->exporter, report->questions, output, report->gaps);
	if (error)
		return error;
	raise_priority();
	error = tracer_load(&run->tracer, output->interval_ns || output->listen);
	run->decoder.schemas = run->tracer.plan.schemas;
	if (run->recorder && !error)
		recorder_attach(run->recorder, &run->tracer.plan, run->tracer.backend,
				report->gaps);
	return error ?: report_open(report);
}

int command_run(const struct request *request)
{
	struct run *run = xcalloc(1, sizeof *run);
	int error, status;

	run->request = request;
	if (request->command == COMMAND_RECORD)
		run->recorder = xcalloc(1, sizeof *run->recorder);
	stop_init();
	if ((error = open_run(run)))
		supervisor_stop(&run->tracer);
	status = error ? exit_status_of(error) : trace(run);
	stop_serving(run);
	collector_free(&run->collector);
	recorder_free(run->recorder);
	launch_signals_forget();
	tracer_close(&run->tracer);
	free(run);
	return status;
}
