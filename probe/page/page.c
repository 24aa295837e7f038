#include "page/page.h"

#include "common/embed.h"
#include "output/summary_svg.h"

EMBED_FILE(page_style, "probe/page/page.css");
EMBED_FILE(page_charts, "probe/page/charts.js");
EMBED_FILE(page_script, "probe/page/page.js");

enum { FLAME_BYTES = 600 << 10 };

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

static void write_flame(struct sink *sink, const char *id, struct view *view)
{
	if (view->rows.count) {
		sink_printf(sink, "<template id=\"%s\">\n", id);
		svg_write_element(sink, view, FLAME_BYTES);
		sink_text(sink, "</template>\n");
	}
	vec_free(&view->rows);
}

static void write_flames(struct sink *sink, struct findings *findings)
{
	struct view paths = { .question = &findings->frame_question },
		    stacks = { .question = findings->stacks.question };

	paths.rows = call_paths_rows(&findings->call_paths, 0, &paths.row_count);
	paths.totals.outcomes[OUTCOME_TABLE_FULL] = findings->call_paths.without_room;
	write_flame(sink, "span-flame", &paths);
	if (!stacks.question)
		return;
	stacks.rows = summary_rows(&findings->stacks, 0, &stacks.row_count);
	stacks.totals.outcomes[OUTCOME_TABLE_FULL] = findings->stacks.hits_without_room;
	write_flame(sink, "stack-flame", &stacks);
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
