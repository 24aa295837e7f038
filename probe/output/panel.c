#include "output/panel.h"

// Past the first size, a stream is cut back to its latest lines.
enum { LINES_BYTES_MAX = 4 << 20, KEPT_BYTES = 256 << 10 };

static int number_columns(const struct panel *panel)
{
	return table_number_columns(panel->view.question, &panel->table);
}

static int all_columns(const struct panel *panel)
{
	return number_columns(panel) + (int)panel->view.question->fields.count;
}

void panel_init(struct panel *panel, const struct question *question)
{
	*panel = (struct panel){ .view.question = question,
				 .table = { .elapsed_ns = 1, .is_compact = question->name } };
	if (question_has_value(question) && question->kind != QUESTION_HIST)
		panel->table.marked_column = number_columns(panel) - 1;
	sink_open_memory(&panel->lines);
}

// Where the line after the one with `at` starts.
static char *next_line(const struct sink *lines, const char *at)
{
	char *end = memchr(at, '\n', lines->cursor - at);

	return end ? end + 1 : lines->cursor;
}

void panel_make_room(struct panel *panel)
{
	struct sink *lines = &panel->lines;

	if (lines->cursor - lines->start > LINES_BYTES_MAX) {
		char *first = next_line(lines, lines->start),
		     *kept = next_line(lines, lines->cursor - KEPT_BYTES);

		memmove(first, kept, lines->cursor - kept);
		lines->cursor -= kept - first;
		panel->has_dropped_lines = true;
	}
}

void panel_take_view(struct panel *panel, struct view *view, uint64_t elapsed_ns)
{
	vec_free(&panel->view.rows);
	panel->view = *view;
	panel->table.elapsed_ns = MAX(elapsed_ns, 1);
	view->rows = (row_list){ 0 };
}

size_t panel_height(const struct panel *panel)
{
	const struct view *view = &panel->view;
	size_t count = view->question->slowest ? MIN(view->streamed, view->question->slowest)
					       : view->streamed + view->rows.count;

	if (!count)
		return !view->question->name; // top shows its heading from the start
	// A stack takes lines of its own.
	return view->question->has_stack ? SIZE_MAX / 2 : 1 + count;
}

// The slowest spans are in order from the top, whereas hits are added at the bottom.
static void write_lines(const struct panel *panel, struct sink *sink, size_t height)
{
	const struct sink *lines = &panel->lines;
	const char *first = next_line(lines, lines->start), *shown = lines->cursor;

	for (size_t line = 1; line < height && shown > first; line++)
		shown = (const char *)memrchr(lines->start, '\n', shown - 1 - lines->start) + 1;
	if (panel->view.question->slowest)
		shown = first;
	sink_bytes(sink, lines->start, first - lines->start);
	sink_bytes(sink, shown, lines->cursor - shown);
}

void panel_write(struct panel *panel, struct sink *sink, size_t height)
{
	struct view visible = panel->view;

	if (question_streams(visible.question)) {
		write_lines(panel, sink, height);
		return;
	}
	table_sort(&visible, &panel->table);
	visible.rows.count = MIN(visible.rows.count, height);
	table_write(sink, &visible, &panel->table);
}

void panel_write_last_lines(const struct panel *panel, struct sink *sink)
{
	if (panel->lines.cursor == panel->lines.start)
		return;
	sink_text(sink, "\n");
	sink_styled(sink, STYLE_PROBE, panel->view.question->name);
	sink_text(sink, panel->has_dropped_lines ? " (only the latest; -o FILE keeps them all):\n"
						 : ":\n");
	sink_bytes(sink, panel->lines.start, panel->lines.cursor - panel->lines.start);
}

void panel_move_sort(struct panel *panel, int step)
{
	int columns = all_columns(panel);

	panel->table.marked_column = (panel->table.marked_column + columns + step) % columns;
}

void panel_sort_by_key(struct panel *panel)
{
	panel->table.marked_column = MIN(number_columns(panel), all_columns(panel) - 1);
}

void panel_free(struct panel *panel)
{
	vec_free(&panel->view.rows);
	sink_close(&panel->lines);
}
