#include "cli/collect.h"

#include "cli/recorder.h"
#include "common/clock.h"
#include "common/stop.h"
#include "output/exporter.h"
#include "output/screen.h"

#include <poll.h>
#include <sys/epoll.h>

// How long after its process's end a stack may still come: a span carries that of its START.
#define HIT_LIFE_NS NS_PER_S
#define SPAN_LIFE_NS (600 * NS_PER_S)
#define FIRST_SCREEN_NS (100 * NS_PER_MS)

static size_t question_count(const struct collector *collector)
{
	return collector->request->questions.count;
}

static uint64_t now_ns(const struct collector *collector)
{
	const uint64_t *replayed_ns = collector->backend->replayed_ns;

	return replayed_ns ? *replayed_ns : clock_now_ns();
}

static struct holdback *stream_holdback(const struct collector *collector)
{
	return &collector->holdbacks[question_count(collector)];
}

static void open_holdbacks(struct collector *collector)
{
	const struct request *request = collector->request;
	struct control *control = collector->backend->control;

	collector->decoder->guess_types = control->guess_types;
	collector->holdbacks = xcalloc(question_count(collector) + 1, sizeof *collector->holdbacks);
	for (size_t i = 0; i <= question_count(collector); i++)
		collector->holdbacks[i] = (struct holdback){
			.decoder = collector->decoder,
			.handler = collector->handler ?: report_hit,
			.context =
				collector->handler ? collector->handler_context : collector->report,
			.replayed_ns = collector->backend->replayed_ns,
			.guesses = { .questions = &request->questions,
				     .may_stay_undecided = request->output.format == FORMAT_TEXT,
				     .guess_types = control->guess_types },
			.disputes = { .stems = control->stems,
				      .totals = collector->dispute_totals },
			.due_ns = NEVER,
		};
	stream_holdback(collector)->is_timed = true;
}

static void catch_up_to(struct collector *collector, uint64_t time_ns)
{
	if (time_ns >= collector->caught_up_ns) {
		collector->caught_up_ns = clock_now_ns();
		collector->catch_up(collector->catch_up_context);
	}
}

static const char *name_address(void *context, pid_t pid, uint64_t time_ns, uint64_t address)
{
	struct collector *collector = context;

	catch_up_to(collector, time_ns);
	return unwinder_symbol(collector->unwinder, pid, time_ns, address);
}

static const struct stack *unwind(struct collector *collector, const struct stack_sample *sample,
				  bool has_lines)
{
	if (collector->recorded_stack)
		return collector->recorded_stack(sample, has_lines);
	catch_up_to(collector, sample->time_ns);
	return (has_lines ? unwinder_unwind_with_lines : unwinder_unwind)(collector->unwinder,
									  sample);
}

static void take_sleeper(struct collector *collector, const struct sleeper *sleeper)
{
	const struct sleep_record *sleep = (const void *)sleeper;

	if (sleeper->schema == SCHEMA_WAKEUP)
		sleep_log_wake(&collector->sleeps, (const void *)sleeper);
	else if (sleeper->schema == SCHEMA_REPLAYED_SLEEP)
		sleep_log_replay(&collector->sleeps, (const void *)sleeper);
	else if (sleeper->schema == SCHEMA_SLEEPER_EXIT)
		sleep_log_exit(&collector->sleeps, sleeper);
	else
		sleep_log_fall_asleep(
			&collector->sleeps, sleeper,
			unwind(collector,
			       &(struct stack_sample){
				       .pid = (pid_t)sleeper->pid,
				       .time_ns = sleeper->asleep_ns,
				       .registers = (const uint64_t *)sleep->stack.registers,
				       .bytes = sleep->bytes,
				       .size = sleep->stack.size },
			       questions_want_lines_in_sleeps(&collector->request->questions)));
}

// Makes the span that of a longer record, which is the caller's to free.
static void *add_sleeps(struct collector *collector, struct hit *span, size_t *size)
{
	sleep_list sleeps = { 0 };
	void *record;

	sleep_log_find(&collector->sleeps, hit_thread(span), span->record->time_ns,
		       span->extras[EXTRA_SLEEPING], &sleeps);
	record = sleeps_append(span, size, &sleeps);
	hit_decode(span, collector->decoder, record);
	vec_free(&sleeps);
	return record;
}

static void decode_record(void *context, const void *record, size_t size)
{
	struct collector *collector = context;
	const struct dispute *dispute = record;
	void *with_sleeps = NULL;
	struct hit hit;

	if (dispute->schema == SCHEMA_DISPUTE) {
		bool streams =
			question_streams(&collector->request->questions.items[dispute->question]);

		holdback_take_dispute(streams ? stream_holdback(collector)
					      : &collector->holdbacks[dispute->question],
				      dispute);
		return;
	}
	if (dispute->schema >= SCHEMA_SLEEPER_EXIT) {
		take_sleeper(collector, record);
		return;
	}
	hit_decode(&hit, collector->decoder, record);
	if (hit.schema->extra_count &&
	    collector->request->questions.items[hit.schema->question].has_sleeps &&
	    hit.extras[EXTRA_SLEEPING])
		with_sleeps = add_sleeps(collector, &hit, &size);
	// A span that is too short for --slowest is only counted.
	if (hit.schema->has_stack &&
	    (!collector->report ||
	     hit.value >= collector->report->answers[hit.schema->question].shortest_span_ns))
		hit.stack =
			unwind(collector, &hit.sample,
			       collector->request->questions.items[hit.schema->question].has_lines);
	if (hit.schema->site)
		recorder_take_hit(collector->recorder, &hit);
	else
		holdback_take_hit(hit.schema->has_key ? &collector->holdbacks[hit.schema->question]
						      : stream_holdback(collector),
				  &hit, size);
	if (with_sleeps)
		free(with_sleeps);
}

static void take_for_recorder(void *context, const void *record, size_t size)
{
	struct collector *collector = context;

	if (!recorder_take_record(collector->recorder, record, size))
		decode_record(collector, record, size);
}

static record_handler *handler_of(const struct collector *collector)
{
	return collector->recorder ? take_for_recorder : decode_record;
}

void collect_totals(const struct collector *collector, struct totals *totals)
{
	for (size_t i = 0; i < question_count(collector); i++) {
		totals[i] = collector->backend->ops->totals(collector->backend, i);
		totals_add(&totals[i], &collector->dispute_totals[i]);
	}
}

// Lets the step machine drop the spans that are too short to be among the slowest, unless a metric
// is to count them.
static void publish_shortest_spans(struct collector *collector, bool starts_afresh)
{
	if (output_has_metrics(&collector->request->output))
		return;
	for (size_t i = 0; i < question_count(collector); i++) {
		__u64 *shared = &collector->backend->control->questions[i].shortest_span_ns;
		uint64_t shortest =
			starts_afresh ? 0 : collector->report->answers[i].shortest_span_ns;

		if (*shared != shortest)
			*shared = shortest;
	}
}

static void harvest(struct collector *collector, bool is_last, struct totals *totals)
{
	struct backend *backend = collector->backend;

	report_start_harvest(collector->report);
	backend->ops->end_interval(backend, is_last, handler_of(collector), collector);
	for (size_t i = 0; i <= question_count(collector); i++)
		holdback_release(&collector->holdbacks[i]);
	collector->error = backend->ops->harvest(backend, is_last, report_row, collector->report)
				   ?: collector->error;
	collect_totals(collector, totals);
	if (!is_last)
		report_end_harvest(collector->report, totals);
}

static void report_period(struct collector *collector, bool is_last)
{
	struct totals totals[QUESTIONS_MAX];

	publish_shortest_spans(collector, true);
	harvest(collector, is_last, totals);
	report_interval(collector->report, totals, is_last);
}

// Harvests if the exporter needs that now, and returns when it next will.
static uint64_t harvest_for_exporter(struct collector *collector)
{
	struct exporter *exporter = collector->report->exporter;
	struct totals totals[QUESTIONS_MAX];
	uint64_t due = exporter ? exporter_due_ns(exporter) : NEVER;

	if (!exporter || clock_now_ns() < due)
		return due;
	harvest(collector, false, totals);
	return exporter_due_ns(exporter);
}

// Without a process as the target, most JVMs on the machine will never have a hit.
static bool reads_ahead(const struct collector *collector)
{
	return collector->unwinder && target_has_processes(&collector->request->target);
}

// A descriptor that is readable when a key is pressed, a scrape waits, the unwinder has work or
// SIGUSR1 has come; or -1 if none of that can be.
static int watch_inputs(const struct collector *collector)
{
	const struct report *report = collector->report;
	int signal_fd = collector->recorder ? collector->recorder->signal_fd : -1;
	struct epoll_event readable = { .events = EPOLLIN };
	int fd = report->screen || report->exporter || reads_ahead(collector) || signal_fd >= 0
			 ? epoll_create1(EPOLL_CLOEXEC)
			 : -1;

	if (report->screen && isatty(STDIN_FILENO))
		epoll_ctl(fd, EPOLL_CTL_ADD, STDIN_FILENO, &readable);
	if (report->exporter)
		epoll_ctl(fd, EPOLL_CTL_ADD, exporter_fd(report->exporter), &readable);
	if (reads_ahead(collector))
		epoll_ctl(fd, EPOLL_CTL_ADD, unwinder_fd(collector->unwinder), &readable);
	if (signal_fd >= 0)
		epoll_ctl(fd, EPOLL_CTL_ADD, signal_fd, &readable);
	return fd;
}

// `drained_ns` is when the last drain began.
static void tidy_unwinder(struct collector *collector, uint64_t drained_ns)
{
	uint64_t life = HIT_LIFE_NS;
	bool holds_records = false;

	if (!collector->unwinder || drained_ns < collector->forgotten_ns + NS_PER_S)
		return;
	collector->forgotten_ns = drained_ns;
	vec_each(question, &collector->request->questions)
		if ((question->has_stack || question_has_symbols(question)) &&
		    question->kind == QUESTION_LATENCY)
			life = SPAN_LIFE_NS;
	unwinder_forget_before(collector->unwinder, drained_ns - MIN(life, drained_ns));
	for (size_t i = 0; i <= question_count(collector); i++)
		holds_records |= collector->holdbacks[i].records.count > 0;
	if (!holds_records && report_forget_stacks(collector->report))
		unwinder_trim_stacks(collector->unwinder);
}

static void drain(struct collector *collector)
{
	struct holdback *streams = stream_holdback(collector);

	collector->backend->ops->drain(collector->backend, handler_of(collector), collector);
	if (now_ns(collector) >= streams->due_ns)
		holdback_release(streams);
}

// A replay is over at once, and its result stays on the screen until the user quits.
static void show_until_stopped(struct collector *collector, int inputs)
{
	struct pollfd fds[] = { { .fd = stop_fd(), .events = POLLIN },
				{ .fd = inputs, .events = POLLIN } };

	report_period(collector, false);
	while (!stop_requested()) {
		poll(fds, LENGTH(fds), -1);
		screen_take_input(collector->report->screen);
	}
}

void collect_until_stopped(struct collector *collector)
{
	struct backend *backend = collector->backend;
	struct screen *screen = collector->report->screen;
	AUTO_CLOSE int inputs = watch_inputs(collector);
	uint64_t interval = collector->request->output.interval_ns,
		 due = interval ? now_ns(collector) + interval : NEVER;
	struct holdback *streams;

	if (collector->unwinder) {
		collector->decoder->name_address = name_address;
		collector->decoder->context = collector;
	}
	open_holdbacks(collector);
	streams = stream_holdback(collector);
	if (screen && !backend->replayed_ns)
		due = MIN(due, clock_now_ns() + FIRST_SCREEN_NS);
	while (!stop_requested() && !backend->ops->is_at_limit(backend)) {
		uint64_t deadline = harvest_for_exporter(collector), now = now_ns(collector);

		if (now >= due) {
			report_period(collector, false);
			due = MAX(due + interval, now_ns(collector) + interval / 2);
		}
		drain(collector);
		if (collector->recorder) {
			uint64_t recorder_due = recorder_advance(collector->recorder);

			deadline = MIN(deadline, recorder_due);
		}
		publish_shortest_spans(collector, false);
		sink_flush(&collector->report->sink);
		tidy_unwinder(collector, now);
		if (reads_ahead(collector))
			unwinder_read_ahead(collector->unwinder);
		if (screen)
			screen_take_input(screen);
		if (collector->unwinder)
			deadline = MIN(deadline, now + 5 * NS_PER_S);
		if (!backend->ops->is_at_limit(backend))
			backend->ops->wait(backend, inputs,
					   MIN(deadline, MIN(due, streams->due_ns)));
	}
	if (screen && backend->replayed_ns)
		show_until_stopped(collector, inputs);
	stop_request();
}

void collect_only_hits(struct collector *collector, struct totals *totals)
{
	struct backend *backend = collector->backend;

	open_holdbacks(collector);
	while (!backend->ops->is_at_limit(backend)) {
		backend->ops->wait(backend, -1, stream_holdback(collector)->due_ns);
		drain(collector);
	}
	for (size_t i = 0; i <= question_count(collector); i++)
		holdback_release(&collector->holdbacks[i]);
	collect_totals(collector, totals);
}

void collect_the_rest(struct collector *collector, struct totals *totals)
{
	report_period(collector, true);
	collect_totals(collector, totals);
}

void collector_free(struct collector *collector)
{
	sleep_log_free(&collector->sleeps);
	free(collector->holdbacks);
}
