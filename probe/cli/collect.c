#include "cli/collect.h"

#include "common/clock.h"
#include "common/stop.h"
#include "engine/results.h"
#include "output/top.h"

// How long after its process's end a stack may still come: a span carries that of its START.
#define HIT_LIFE_NS NS_PER_S
#define SPAN_LIFE_NS (600 * NS_PER_S)

static void take_record(void *context, const void *record, size_t size)
{
	struct run *run = context;
	struct hit hit;

	if (((const struct record *)record)->site == SITE_DISPUTE) {
		holdback_take_dispute(&run->holdback, record);
		return;
	}
	hit_decode(&hit, &run->report.decoder, record);
	if (run->query->has_stack) {
		if (hit.sample.time_ns >= run->caught_up_ns) {
			run->caught_up_ns = clock_now_ns();
			tracer_catch_up(&run->tracer);
		}
		hit.stack = unwinder_unwind(run->tracer.unwinder, &hit.sample);
	}
	holdback_take_hit(&run->holdback, &hit, size);
}

static struct totals totals_so_far(const struct run *run)
{
	struct totals totals = engine_totals(&run->tracer.engine);

	disputes_add_to(&run->holdback.disputes, &totals);
	return totals;
}

static void report_period(struct run *run, bool is_last)
{
	struct engine *engine = &run->tracer.engine;
	struct summary *summary = &run->report.summary;
	bool has_table = !query_streams(run->query);
	int table = (int)(engine->control->interval % 2);

	engine->control->shortest_span_ns = 0;
	summary_end_interval(summary);
	if (has_table && !is_last)
		engine_swap_tables(engine);
	ring_drain_fully(engine->ring, take_record, run);
	holdback_release(&run->holdback);
	if (has_table)
		run->has_failed |=
			engine_harvest(engine, table, is_last, summary_take_row, summary) != 0;
	report_interval(&run->report, totals_so_far(run), is_last);
	if (!is_last)
		summary_start_interval(summary);
}

// `drained_ns` is when the last drain began.
static void tidy_unwinder(struct run *run, uint64_t drained_ns)
{
	uint64_t life = run->query->command == COMMAND_LATENCY ? SPAN_LIFE_NS : HIT_LIFE_NS;

	if (!run->tracer.unwinder || drained_ns < run->forgotten_ns + NS_PER_S)
		return;
	run->forgotten_ns = drained_ns;
	unwinder_forget_before(run->tracer.unwinder, drained_ns - MIN(life, drained_ns));
	if (run->report.slowest.spans.count || run->holdback.records.count)
		return;
	summary_forget_stacks(&run->report.summary);
	unwinder_trim_stacks(run->tracer.unwinder);
}

void collect_until_stopped(struct run *run)
{
	struct engine *engine = &run->tracer.engine;
	uint64_t interval = run->query->interval_ns,
		 due = interval ? clock_now_ns() + interval : NEVER;
	struct top *top = run->report.top;

	holdback_init(&run->holdback, &run->report, engine->control);
	if (top) // the first screen need not wait
		due = MIN(due, clock_now_ns() + 100 * NS_PER_MS);
	while (!stop_requested() && !engine_is_at_limit(engine)) {
		uint64_t now = clock_now_ns();

		if (now >= due) {
			report_period(run, false);
			due = MAX(due + interval, clock_now_ns() + interval / 2);
		}
		ring_drain(engine->ring, take_record, run);
		if (clock_now_ns() >= run->holdback.due_ns)
			holdback_release(&run->holdback);
		if (engine->control->shortest_span_ns != run->report.shortest_span_ns)
			engine->control->shortest_span_ns = run->report.shortest_span_ns;
		sink_flush(&run->report.sink);
		tidy_unwinder(run, now);
		if (top)
			top_take_input(top);
		if (!engine_is_at_limit(engine))
			ring_wait(engine->ring, top && isatty(STDIN_FILENO) ? STDIN_FILENO : -1,
				  MIN(MIN(due, run->holdback.due_ns),
				      run->tracer.unwinder ? now + 5 * NS_PER_S : NEVER));
	}
	stop_request();
}

void collect_the_rest(struct run *run, struct totals *totals)
{
	engine_quiesce(&run->tracer.engine);
	report_period(run, true);
	*totals = totals_so_far(run);
}
