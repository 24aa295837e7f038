#include "output/report.h"

#include "common/clock.h"
#include "output/exporter.h"
#include "output/gaps.h"
#include "output/lines.h"
#include "output/perfetto.h"
#include "output/screen.h"
#include "output/sleep_details.h"

#include <inttypes.h>

enum { TREE_BYTES = 16 << 20, ALL_TREES_BYTES = 64 << 20 };

static tree_handler take_span_of_tree;

static views_writer *const views_writers[] = {
	[FORMAT_TEXT] = text_write_views,
	[FORMAT_JSON] = json_write_views,
	[FORMAT_FOLDED] = folded_write_views,
	[FORMAT_SVG] = svg_write_views,
	[FORMAT_PROMETHEUS] = prometheus_write_views,
};

static uint64_t now_ns(const struct report *report)
{
	return report->replayed ? *report->replayed->now_ns : clock_now_ns();
}

static struct lines *new_lines(struct report *report, const struct question *only,
			       struct sink *sink)
{
	return lines_new(&(struct lines_setup){ report->questions, only, report->decoder->schemas,
						report->options, &report->timestamps },
			 sink);
}

// Slices and metrics come out the same in any order, so they wait only if trees are picked.
static bool needs_trees(const struct question *question, enum format format)
{
	return question->is_flow && question_streams(question) &&
	       (format <= FORMAT_JSON || question->over_ns || question->limit);
}

static void open_answer(struct report *report, size_t index)
{
	const struct question *question = &report->questions->items[index];
	const struct output_options *options = report->options;
	struct answer *answer = &report->answers[index];

	summary_init(&answer->summary, question,
		     options->is_live || options->format == FORMAT_PROMETHEUS);
	summary_init(&answer->served, question, false);
	answer->slowest.most = question->slowest;
	answer->call_paths.question = question;
	if (needs_trees(question, options->format))
		answer->trees =
			(struct trees){ question->over_ns, question->limit,   TREE_BYTES,
					ALL_TREES_BYTES,   take_span_of_tree, .context = report };
	if (!question_streams(question) || options->format > FORMAT_JSON)
		return;
	if (report->screen)
		answer->lines = new_lines(report, question, screen_lines(report->screen, index));
	else
		answer->lines = report->lines =
			report->lines ?: new_lines(report, NULL, &report->sink);
}

int report_open(struct report *report)
{
	const question_list *questions = report->questions;
	const struct output_options *options = report->options;
	int error;

	report->last_ns = now_ns(report);
	if (options->is_live && (error = screen_open(&report->screen, questions)))
		return error;
	error = (options->format == FORMAT_PROMETHEUS ? sink_open_replacing
						      : sink_open)(&report->sink, options->path);
	if (error) {
		screen_close(report->screen, NULL);
		return error;
	}
	if (report->replayed)
		timestamps_init_replayed(&report->timestamps, options->time_style,
					 report->replayed);
	else
		timestamps_init(&report->timestamps, options->time_style);
	if (options->format == FORMAT_TRACE)
		report->perfetto = perfetto_new(questions, &report->sink);
	report->answers = xcalloc(questions->count, sizeof *report->answers);
	for (size_t i = 0; i < questions->count; i++)
		open_answer(report, i);
	return 0;
}

// Prometheus's format has no place for single hits, and only counts them.
static void write_hit(struct report *report, struct answer *answer, const struct hit *hit,
		      const struct tree_place *place)
{
	report->sink.drop_counter = &answer->unwritten;
	if (report->screen)
		screen_make_room(report->screen, hit->schema->question);
	if (answer->lines)
		lines_write(answer->lines, hit, place);
	else if (report->perfetto)
		perfetto_write(report->perfetto, hit);
	report->sink.drop_counter = NULL;
}

static inline void count_streamed(struct report *report, struct answer *answer,
				  const struct hit *hit)
{
	if (report->options->format == FORMAT_PROMETHEUS)
		summary_take_streamed(&answer->summary, hit);
	if (report->exporter)
		summary_take_streamed(&answer->served, hit);
	timestamps_advance(&report->timestamps, hit->record->time_ns);
	answer->streamed++;
}

static void decode_kept(struct hit *hit, const struct report *report, const void *record,
			const struct stack *stack)
{
	hit_decode(hit, report->decoder, record);
	hit_drop_guesses(hit);
	hit->stack = stack;
}

static void take_span_of_tree(void *context, const void *record, const struct stack *stack,
			      const struct tree_place *place)
{
	struct report *report = context;
	struct answer *answer;
	struct hit hit;

	decode_kept(&hit, report, record, stack);
	answer = &report->answers[hit.schema->question];
	count_streamed(report, answer, &hit);
	write_hit(report, answer, &hit, place);
}

void report_hit(void *context, const struct hit *hit, size_t record_size)
{
	struct report *report = context;
	struct answer *answer = &report->answers[hit->schema->question];

	if (answer->summary.question->has_sleeps)
		answer->unsent_sleep_ns += sleeps_lost_ns(sleeps_of_span(hit));
	if (hit->schema->has_key) {
		if (answer->summary.question->has_call_paths)
			call_paths_take(&answer->call_paths, hit);
		else if (!report->options->only_serves)
			summary_take_hit(&answer->summary, hit);
		if (report->exporter)
			summary_take_hit(&answer->served, hit);
		return;
	}
	if (answer->trees.handler) {
		trees_take(&answer->trees, hit, record_size);
		return;
	}
	count_streamed(report, answer, hit);
	if (answer->slowest.most)
		answer->shortest_span_ns = slowest_offer(&answer->slowest, hit, record_size);
	else
		write_hit(report, answer, hit, NULL);
}

void report_row(void *context, const struct row_key *key, const struct row *row)
{
	struct report *report = context;
	struct answer *answer = &report->answers[key->question];

	if (!report->options->only_serves)
		summary_take_row(&answer->summary, key, row);
	if (report->exporter)
		summary_take_row(&answer->served, key, row);
}

void report_start_harvest(struct report *report)
{
	report->harvest_ns = now_ns(report);
	for (size_t i = 0; i < report->questions->count; i++) {
		summary_start_harvest(&report->answers[i].summary);
		summary_start_harvest(&report->answers[i].served);
	}
}

// The exporter counts the hits without room and those that the output refused, so only the back
// end's losses are its own.
static void update_exporter(struct report *report, const struct totals *totals)
{
	struct view items[QUESTIONS_MAX];
	struct views views = { .items = items,
			       .count = report->questions->count,
			       .time_ns = report->harvest_ns };

	for (size_t i = 0; i < views.count; i++) {
		struct summary *served = &report->answers[i].served;

		items[i] = (struct view){ .keyless = &served->keyless, .totals = totals[i] };
		items[i].totals.cut = report->answers[i].trees.lost;
		items[i].rows = summary_rows(served, 0, &items[i].row_count);
	}
	exporter_finish_update(report->exporter, &views);
	for (size_t i = 0; i < views.count; i++) {
		vec_free(&items[i].rows);
		summary_start_interval(&report->answers[i].served);
	}
}

void report_end_harvest(struct report *report, const struct totals *totals)
{
	for (size_t i = 0; i < report->questions->count; i++) {
		summary_end_harvest(&report->answers[i].summary);
		summary_end_harvest(&report->answers[i].served);
	}
	if (report->exporter && exporter_start_update(report->exporter))
		update_exporter(report, totals);
}

static void write_slowest(struct report *report, size_t index)
{
	struct answer *answer = &report->answers[index];

	if (report->screen) {
		sink_clear(screen_lines(report->screen, index));
		lines_repeat_heading(answer->lines);
	}
	slowest_sort(&answer->slowest);
	for (size_t i = answer->slowest.spans.count; i--;) {
		const struct slow_span *span = &answer->slowest.spans.items[i];
		struct hit hit;

		decode_kept(&hit, report, span->record, span->stack);
		write_hit(report, answer, &hit, NULL);
	}
	// The live screen shows the slowest since the start, and other outputs those of each
	// interval.
	if (!report->screen) {
		slowest_clear(&answer->slowest);
		answer->shortest_span_ns = 0;
	}
}

// The back end's totals, with what has reached the answer in place of what was sent to it.
static struct totals completed(const struct report *report, const struct answer *answer,
			       struct totals totals)
{
	uint64_t counted = report->options->only_serves
				   ? answer->served.hits_in_rows + answer->served.hits_without_room
				   : answer->summary.hits_in_rows + answer->call_paths.counted;

	totals.unwritten = answer->unwritten;
	totals.outcomes[OUTCOME_TABLE_FULL] +=
		answer->summary.hits_without_room + answer->call_paths.without_room;
	totals.cut = answer->trees.lost;
	totals.unsent_sleep_ns = answer->unsent_sleep_ns;
	totals.crowded_sleep_ns = answer->summary.sleep_room.lost_ns;
	totals.outcomes[OUTCOME_FILTERED] += answer->trees.filtered + answer->call_paths.filtered;
	totals.outcomes[OUTCOME_DELIVERED] =
		totals.outcomes[OUTCOME_STARTED] + counted + answer->streamed - answer->unwritten;
	return totals;
}

static void close_screen(struct report *report, struct sink *last_lines)
{
	for (size_t i = 0; report->screen && i < report->questions->count; i++) {
		lines_free(report->answers[i].lines);
		report->answers[i].lines = NULL;
	}
	screen_close(report->screen, last_lines);
	report->screen = NULL;
}

static bool has_views_to_write(const struct report *report)
{
	vec_each(question, report->questions)
		if (!question_streams(question))
			return !report->options->only_serves;
	return report->options->format == FORMAT_PROMETHEUS;
}

static bool draws_sleeps(const struct report *report, const struct question *question)
{
	return question->has_sleeps &&
	       (report->options->format == FORMAT_FOLDED || report->options->format == FORMAT_SVG);
}

// Writes the spans that are due first, so that the view counts them.
static struct view view_of(struct report *report, size_t index, struct totals totals, bool is_last)
{
	const struct question *question = &report->questions->items[index];
	struct answer *answer = &report->answers[index];
	struct view view = { .question = question, .keyless = &answer->summary.keyless };

	if (answer->slowest.most)
		write_slowest(report, index);
	if (is_last)
		trees_flush(&answer->trees);
	view.rows = question->has_call_paths
			    ? call_paths_rows(&answer->call_paths, question->top, &view.row_count)
			    : summary_rows(&answer->summary, question->top, &view.row_count);
	if (draws_sleeps(report, question))
		sleep_details_split_rows(&view.rows);
	view.streamed = answer->streamed;
	view.totals = completed(report, answer, totals);
	return view;
}

void report_interval(struct report *report, const struct totals *totals, bool is_last)
{
	struct view items[QUESTIONS_MAX];
	uint64_t now = now_ns(report);
	struct views views = { .items = items,
			       .count = report->questions->count,
			       .options = report->options,
			       .timestamps = &report->timestamps,
			       .gaps = report->gaps,
			       .time_ns = timestamps_check(&report->timestamps),
			       .elapsed_ns = now - report->last_ns };

	report->last_ns = now;
	for (size_t i = 0; i < views.count; i++)
		items[i] = view_of(report, i, totals[i], is_last);
	if (is_last)
		close_screen(report, &report->sink);
	if (report->screen)
		screen_show(report->screen, &views);
	else if (has_views_to_write(report))
		views_writers[report->options->format](&report->sink, &views);
	sink_flush(&report->sink);
	for (size_t i = 0; i < views.count; i++) {
		if (draws_sleeps(report, items[i].question))
			vec_each(row, &items[i].rows)
				free(*row);
		vec_free(&items[i].rows);
		call_paths_clear(&report->answers[i].call_paths);
		if (!is_last)
			summary_start_interval(&report->answers[i].summary);
	}
}

bool report_forget_stacks(struct report *report)
{
	for (size_t i = 0; i < report->questions->count; i++)
		if (report->answers[i].slowest.spans.count && report->questions->items[i].has_stack)
			return false;
	for (size_t i = 0; i < report->questions->count; i++) {
		if (!report->questions->items[i].has_stack)
			continue;
		summary_forget_stacks(&report->answers[i].summary);
		summary_forget_stacks(&report->answers[i].served);
	}
	return true;
}

static void write_json_totals(struct report *report, const struct question *question,
			      const struct totals *totals)
{
	struct accounts accounts = totals_accounts(totals);
	struct sink *sink = &report->sink;

	sink_text(sink, "{\"type\":\"summary\"");
	json_question(sink, question);
	accounts_json(sink, &accounts);
	if (question->kind == QUESTION_LATENCY)
		sink_printf(sink,
			    ",\"unmatched_starts\":%" PRIu64 ",\"unmatched_ends\":%" PRIu64
			    ",\"doubtful_pairs\":%" PRIu64,
			    totals->unmatched_starts, totals->unmatched_ends,
			    totals->outcomes[OUTCOME_DOUBTFUL]);
	if (question->has_sleeps)
		sink_printf(sink, ",\"lost_sleep_ns\":%" PRIu64,
			    totals->unsent_sleep_ns + totals->crowded_sleep_ns);
	if (report->replayed)
		sink_printf(sink,
			    ",\"recording\":{\"cut\":%s,\"damaged_blocks\":%" PRIu64
			    ",\"lost\":%" PRIu64 "}",
			    report->replayed->is_cut ? "true" : "false",
			    report->replayed->damaged_blocks, totals->unrecorded);
	if (report->is_in_process)
		sink_printf(sink, ",\"patched_sites\":%zu", report->patched_sites);
	gaps_write_json(sink, report->gaps);
	timestamps_check(&report->timestamps);
	timestamps_write_anchors(sink, &report->timestamps);
	sink_text(sink, "}\n");
}

static void free_all_but_sink(struct report *report)
{
	close_screen(report, NULL);
	lines_free(report->lines);
	perfetto_free(report->perfetto);
	timestamps_free(&report->timestamps);
	for (size_t i = 0; i < report->questions->count; i++) {
		summary_free(&report->answers[i].summary);
		summary_free(&report->answers[i].served);
		slowest_clear(&report->answers[i].slowest);
		trees_free(&report->answers[i].trees);
		call_paths_clear(&report->answers[i].call_paths);
	}
	free(report->answers);
}

// report_interval has flushed every hit, so no record in the sink still points to an answer.
int report_close(struct report *report, struct totals *totals)
{
	for (size_t i = 0; i < report->questions->count; i++) {
		totals[i] = completed(report, &report->answers[i], totals[i]);
		if (report->options->format == FORMAT_JSON)
			write_json_totals(report, &report->questions->items[i], &totals[i]);
	}
	free_all_but_sink(report);
	return sink_close(&report->sink);
}

void report_discard(struct report *report)
{
	free_all_but_sink(report);
	sink_discard(&report->sink);
}
