#include "output/report.h"

#include "common/clock.h"
#include "output/gaps.h"
#include "output/lines.h"
#include "output/perfetto.h"
#include "output/top.h"

#include <inttypes.h>

int report_open(struct report *report, const struct query *query, const struct site *sites)
{
	*report = (struct report){ .query = query,
				   .decoder = { query, sites, NULL },
				   .slowest.most = query->slowest,
				   .last_ns = clock_now_ns() };
	if (query->command == COMMAND_TOP && !(report->top = top_open(query)))
		return -1;
	if ((query->format == FORMAT_PROMETHEUS ? sink_open_replacing : sink_open)(&report->sink,
										   query->output)) {
		top_close(report->top);
		return -1;
	}
	timestamps_init(&report->timestamps, query->time_style);
	if (!query_streams(query))
		summary_init(&report->summary, query);
	else if (query->format == FORMAT_TRACE)
		report->perfetto = perfetto_new(query, &report->sink);
	else
		report->lines = lines_new(query, sites, &report->sink, &report->timestamps);
	return 0;
}

static void write_hit(struct report *report, const struct hit *hit)
{
	if (report->lines)
		lines_write(report->lines, hit);
	else
		perfetto_write(report->perfetto, hit);
}

void report_hit(struct report *report, const struct hit *hit, size_t record_size)
{
	timestamps_advance(&report->timestamps, hit->record->time_ns);
	report->streamed += query_streams(report->query);
	if (!query_streams(report->query))
		summary_take_hit(&report->summary, hit);
	else if (report->slowest.most)
		report->shortest_span_ns = slowest_offer(&report->slowest, hit, record_size);
	else
		write_hit(report, hit);
}

static void write_slowest(struct report *report)
{
	slowest_sort(&report->slowest);
	vec_each(span, &report->slowest.spans) {
		struct hit hit;

		hit_decode(&hit, &report->decoder, span->record);
		hit_drop_guesses(&hit);
		hit.stack = span->stack;
		write_hit(report, &hit);
	}
	slowest_clear(&report->slowest);
	report->shortest_span_ns = 0;
}

static void account_for_losses(const struct report *report, struct totals *totals)
{
	totals->unwritten = query_streams(report->query) ? report->sink.dropped : 0;
	totals->fates[FATE_TABLE_FULL] += report->summary.hits_without_room;
	totals->fates[FATE_DELIVERED] = totals->fates[FATE_STARTED] + report->summary.hits_in_rows +
					report->streamed - totals->unwritten;
}

static void write_summary(struct report *report, const struct totals *totals, bool is_last)
{
	struct summary_view view = summary_view(&report->summary);
	uint64_t now = clock_now_ns();

	view.totals = totals;
	view.timestamps = &report->timestamps;
	view.time_ns = timestamps_check(&report->timestamps);
	view.elapsed_ns = now - report->last_ns;
	report->last_ns = now;
	if (report->top && !is_last) {
		top_show(report->top, view);
		return;
	}
	top_close(report->top);
	report->top = NULL;
	report->summary.format->write(&report->sink, &view);
	vec_free(&view.rows);
}

void report_interval(struct report *report, struct totals totals, bool is_last)
{
	account_for_losses(report, &totals);
	if (query_streams(report->query))
		write_slowest(report);
	else
		write_summary(report, &totals, is_last);
	sink_flush(&report->sink);
}

static void write_totals(struct report *report, const struct totals *totals)
{
	struct sink *sink = &report->sink;

	sink_printf(sink,
		    "{\"type\":\"summary\",\"hits\":%" PRIu64 ",\"delivered\":%" PRIu64
		    ",\"filtered\":%" PRIu64 ",\"lost\":%" PRIu64,
		    totals_hits(totals), totals->fates[FATE_DELIVERED],
		    totals->fates[FATE_FILTERED], totals_lost(totals));
	if (report->query->command == COMMAND_LATENCY)
		sink_printf(sink,
			    ",\"unmatched_starts\":%" PRIu64 ",\"unmatched_ends\":%" PRIu64
			    ",\"doubtful_pairs\":%" PRIu64,
			    totals->unmatched_starts, totals->unmatched_ends,
			    totals->fates[FATE_DOUBTFUL]);
	gaps_write_json(sink, totals->gaps);
	timestamps_check(&report->timestamps);
	timestamps_write_anchors(sink, &report->timestamps);
	sink_text(sink, "}\n");
}

int report_close(struct report *report, struct totals *totals)
{
	top_close(report->top);
	lines_free(report->lines);
	perfetto_free(report->perfetto);
	if (totals)
		account_for_losses(report, totals);
	if (totals && report->query->format == FORMAT_JSON)
		write_totals(report, totals);
	timestamps_free(&report->timestamps);
	if (!query_streams(report->query))
		summary_free(&report->summary);
	if (!totals) {
		sink_discard(&report->sink);
		return 0;
	}
	return sink_close(&report->sink);
}
