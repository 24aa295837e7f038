#include "page/page.h"

#include "common/embed.h"
#include "output/sleep_details.h"
#include "output/summary_svg.h"

EMBED_FILE(page_style, "probe/page/page.css");
EMBED_FILE(page_charts, "probe/page/charts.js");
EMBED_FILE(page_script, "probe/page/page.js");

enum { FLAMES_BYTES = 1200 << 10 };

// The policy lets the page load nothing, whatever text it holds.
#define HEAD                                                                          \
	"<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"     \
	"<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; " \
	"style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"                  \
	"<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"  \
	"<title>usdtprobe report</title>\n<style>\n%s</style>\n</head>\n<body>\n"     \
	"<noscript>This report needs JavaScript. It loads nothing from the network.</noscript>\n"

// A "<" can only be within a string, where it could end the script's element.
static void write_data_element(struct sink *sink, const struct page *page)
{
	struct sink data;
	char *rest;

	sink_open_memory(&data);
	page_write_data(&data, page);
	rest = sink_string(&data);
	sink_text(sink, "<script id=\"data\" type=\"application/json\">");
	while (rest) {
		sink_text(sink, strsep(&rest, "<"));
		sink_text(sink, rest ? "\\u003c" : "</script>\n");
	}
	sink_close(&data);
}

static void write_flame(struct sink *sink, const char *id, const struct view *view, size_t bytes)
{
	if (!view->rows.count)
		return;
	sink_printf(sink, "<template id=\"%s\">\n", id);
	svg_write_element(sink, view, bytes);
	sink_text(sink, "</template>\n");
}

static void write_span_flame(struct sink *sink, struct findings *findings, size_t bytes)
{
	struct view view = { .question = &findings->frame_question };

	view.rows = call_paths_rows(&findings->call_paths, 0, &view.row_count);
	view.totals.outcomes[OUTCOME_TABLE_FULL] = findings->call_paths.without_room;
	write_flame(sink, "span-flame", &view, bytes);
	vec_free(&view.rows);
}

static struct view view_of(struct summary *summary, const struct question *question)
{
	struct view view = { .question = question };

	view.rows = summary_rows(summary, 0, &view.row_count);
	view.totals.outcomes[OUTCOME_TABLE_FULL] = summary->hits_without_room;
	return view;
}

static void write_sleep_flame(struct sink *sink, struct summary *summary, size_t bytes)
{
	struct question question = *summary->question;
	struct view view = view_of(summary, &question);

	question.has_call_paths = false;
	sleep_details_split_rows(&view.rows);
	view.row_count = view.rows.count;
	write_flame(sink, "sleep-flame", &view, bytes);
	vec_each(row, &view.rows)
		free(*row);
	vec_free(&view.rows);
}

static void write_stack_flame(struct sink *sink, struct summary *summary, size_t bytes)
{
	struct view view = view_of(summary, summary->question);

	write_flame(sink, "stack-flame", &view, bytes);
	vec_free(&view.rows);
}

static void write_flames(struct sink *sink, struct findings *findings)
{
	struct summary *first = &findings->sections->summary;
	bool has_sleeps = first->question && first->question->has_sleeps;
	size_t bytes = FLAMES_BYTES / (2 + has_sleeps);

	write_span_flame(sink, findings, bytes);
	if (has_sleeps)
		write_sleep_flame(sink, first, bytes);
	if (findings->stacks.question)
		write_stack_flame(sink, &findings->stacks, bytes);
}

void page_write(struct sink *sink, const struct page *page)
{
	sink_printf(sink, HEAD, page_style_start);
	write_data_element(sink, page);
	write_flames(sink, page->findings);
	sink_printf(sink, "<script>\n%s\n%s\n%s</script>\n</body>\n</html>\n", svg_flame_script(),
		    page_charts_start, page_script_start);
	sink_end_record(sink);
}
