// A flame graph for each question, in one SVG file. It can be read without its script, which only
// adds zoom and search.
#include "output/summary_svg.h"

#include "common/embed.h"
#include "output/columns.h"
#include "output/flame.h"

EMBED_FILE(flame_script, "probe/output/flame.js");
EMBED_FILE(svg_script, "probe/output/summary_svg.js");

// In pixels. The script has the first two and the columns' width too.
enum { WIDTH = 1200, MARGIN = 10, LEVEL_HEIGHT = 17, HEADING_HEIGHT = 44, TOP_HEIGHT = 24 };
enum { LABEL_INDENT = 3, LABEL_BASELINE = 12 };
#define COLUMN_WIDTH 7.3

enum { LABEL_COLUMNS_MIN = 3, PICTURE_BYTES = 3 << 20 };

struct picture {
	struct sink *sink;
	struct sink name; // of one box, as a terminal would show it
	const struct question *question;
	wide_int total;
	size_t bottom; // of the graph that is being written
};

// The text has no control bytes or invalid UTF-8 left. XML also forbids U+FFFE and U+FFFF.
static void write_xml(struct sink *sink, const char *text, size_t length)
{
	for (const char *at = text, *end = text + length; at < end; at++) {
		if (*at == '&' || *at == '<' || *at == '>') {
			sink_text(sink, *at == '&' ? "&amp;" : *at == '<' ? "&lt;" : "&gt;");
		} else if (end - at >= 3 && !memcmp(at, "\xef\xbf", 2) && (uint8_t)at[2] >= 0xbe) {
			sink_printf(sink, "\\xef\\xbf\\x%02x", (uint8_t)at[2]);
			at += 2;
		} else {
			sink_bytes(sink, at, 1);
		}
	}
}

static void name_box(struct picture *picture, const struct flame_box *box)
{
	struct datum frame = box->frame;

	sink_clear(&picture->name);
	if (box->kind == FLAME_ROOT) {
		sink_text(&picture->name, picture->question->name ?: "all");
	} else if (box->kind == FLAME_REST) {
		sink_printf(&picture->name, "(%zu more)", box->rest_count);
	} else {
		if ((frame.kind == FIELD_STRING || frame.kind == FIELD_BYTES) &&
		    frame.length > FLAME_TEXT_MAX) {
			frame.length = text_whole_characters(frame.bytes, FLAME_TEXT_MAX);
			frame.is_cut = true;
		}
		sink_datum(&picture->name, &frame,
			   frame.kind == FIELD_STRING && !frame.length ? ESCAPE_QUOTED
								       : ESCAPE_BARE);
	}
}

static void write_weight(const struct picture *picture, wide_int weight)
{
	columns_write_value(picture->sink, picture->question, weight);
	if (!question_has_value(picture->question))
		sink_text(picture->sink, weight == 1 ? " hit" : " hits");
}

// A name has the same colour wherever it stands.
static void write_colour(const struct picture *picture, const struct flame_box *box)
{
	uint64_t hash = index_hash(picture->name.start, picture->name.cursor - picture->name.start);

	if (box->kind == FLAME_FRAME)
		sink_printf(picture->sink, "#%02x%02x%02x", 232 + (unsigned)(hash % 24),
			    125 + (unsigned)(hash >> 8) % 105, 60 + (unsigned)(hash >> 20) % 50);
	else
		sink_text(picture->sink, "#d4d4d4");
}

// As much of the name as fits.
static void write_label(const struct picture *picture, double width)
{
	const char *name = picture->name.start;
	size_t length = picture->name.cursor - name;
	size_t room = (size_t)(MAX(width - 2 * LABEL_INDENT, 0) / COLUMN_WIDTH), shown = 0;

	if (text_columns(name, length) <= room) {
		write_xml(picture->sink, name, length);
		return;
	}
	if (room < LABEL_COLUMNS_MIN)
		return;
	room -= strlen("..");
	for (size_t end = 1; end < length; end++) {
		size_t columns;

		if (text_whole_characters(name, end) != end)
			continue;
		if ((columns = text_columns(name + shown, end - shown)) > room)
			break;
		room -= columns;
		shown = end;
	}
	write_xml(picture->sink, name, shown);
	sink_text(picture->sink, "..");
}

// data-at has its start and width as shares of the whole, exact enough to zoom into.
static void write_box(struct picture *picture, const struct flame_box *box)
{
	struct sink *sink = picture->sink;
	double start = (double)box->start / (double)picture->total,
	       share = (double)box->weight / (double)picture->total;
	double x = MARGIN + start * (WIDTH - 2 * MARGIN), width = share * (WIDTH - 2 * MARGIN);
	size_t y = picture->bottom - (box->level + 1) * LEVEL_HEIGHT;

	name_box(picture, box);
	sink_printf(sink, "<g data-at=\"%.12g %.12g\"><title>", start, share);
	write_xml(sink, picture->name.start, picture->name.cursor - picture->name.start);
	sink_text(sink, " (");
	write_weight(picture, box->weight);
	sink_printf(
		sink,
		", %.2f%%)</title><rect x=\"%.2f\" y=\"%zu\" width=\"%.2f\" height=\"%d\" fill=\"",
		100 * share, x, y, width, LEVEL_HEIGHT - 1);
	write_colour(picture, box);
	sink_printf(sink, "\"/><text x=\"%.2f\" y=\"%zu\">", x + LABEL_INDENT, y + LABEL_BASELINE);
	write_label(picture, width);
	sink_text(sink, "</text></g>\n");
}

// It says what the widths mean, and what the picture lacks.
static void write_heading(struct picture *picture, const struct view *view,
			  const struct flame *flame, size_t y)
{
	const struct question *question = view->question;
	struct sink *sink = picture->sink;
	uint64_t lost = totals_lost(&view->totals);

	sink_printf(sink, "<text class=\"heading\" x=\"%d\" y=\"%zu\">", MARGIN, y);
	if (question->name)
		sink_printf(sink, "%s: ", question->name);
	sink_text(sink, question->has_sleeps		     ? "time asleep"
			: question->kind == QUESTION_LATENCY ? "time"
			: question_has_value(question)	     ? "sum"
							     : "hits");
	if (!flame->boxes.count)
		sink_text(sink, "; there is nothing to draw");
	if (view->rows.count < view->row_count)
		sink_printf(sink, "; the first %zu of %zu rows", view->rows.count, view->row_count);
	if (flame->negative_rows)
		sink_printf(sink, "; without %zu negative row%s", flame->negative_rows,
			    flame->negative_rows == 1 ? "" : "s");
	if (lost)
		sink_printf(sink, "; %llu lost", (unsigned long long)lost);
	sink_text(sink, "<tspan class=\"found\"/></text>\n");
}

static size_t height_of(const struct flame *flame)
{
	return HEADING_HEIGHT + flame->levels * LEVEL_HEIGHT;
}

static void write_graph(struct picture *picture, const struct view *view, const struct flame *flame)
{
	DIAG_ORIGIN(view->question->name);

	if (flame->negative_rows)
		diag_note(
			"a flame graph cannot show a negative total, so it lacks %zu of the rows; --format text has them",
			flame->negative_rows);
	sink_text(picture->sink, "<g class=\"graph\">\n");
	write_heading(picture, view, flame, picture->bottom + HEADING_HEIGHT - LABEL_BASELINE);
	picture->question = view->question;
	picture->bottom += height_of(flame);
	vec_each(box, &flame->boxes) {
		picture->total = flame->boxes.items->weight;
		write_box(picture, box);
	}
	sink_text(picture->sink, "</g>\n");
}

// All of the picture but its closing tag. The graphs start at `top`.
static void write_graphs(struct sink *sink, const struct view *views, size_t count, size_t top,
			 size_t bytes)
{
	struct picture picture = { .sink = sink, .bottom = top };
	struct flame flames[QUESTIONS_MAX];
	size_t height = top + MARGIN;

	for (size_t i = 0; i < count; i++) {
		flame_build(&flames[i], &views[i], bytes / count);
		height += height_of(&flames[i]);
	}
	sink_printf(
		sink,
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\" viewBox=\"0 0 %d %zu\""
		" font-family=\"monospace\" font-size=\"12\" xml:space=\"preserve\">\n"
		"<title>usdtprobe flame graph</title>\n"
		"<style>.graph text { white-space: pre } .heading { font-size: 14px; font-weight: bold }"
		" [data-at]:hover rect { stroke: black } .match rect { fill: #c9a0ff }"
		" .below { opacity: 0.6 } .outside { display: none }</style>\n"
		"<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n",
		WIDTH, height, WIDTH, height);
	sink_open_memory(&picture.name);
	for (size_t i = 0; i < count; i++) {
		write_graph(&picture, &views[i], &flames[i]);
		flame_free(&flames[i]);
	}
	sink_close(&picture.name);
}

void svg_write_element(struct sink *sink, const struct view *view, size_t bytes)
{
	write_graphs(sink, view, 1, 0, bytes);
	sink_text(sink, "</svg>\n");
}

const char *svg_flame_script(void)
{
	return flame_script_start;
}

void svg_write_views(struct sink *sink, const struct views *views)
{
	sink_text(sink, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
	write_graphs(sink, views->items, views->count, TOP_HEIGHT, PICTURE_BYTES);
	sink_printf(sink,
		    "<text id=\"help\" x=\"%d\" y=\"%d\" fill=\"#555\"/>\n"
		    "<script><![CDATA[\n%s\n%s]]></script>\n</svg>\n",
		    MARGIN, TOP_HEIGHT - MARGIN / 2, flame_script_start, svg_script_start);
	sink_end_record(sink);
}
