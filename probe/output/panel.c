#include "output/panel.h"

#include "output/sleep_details.h"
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
	*panel = (struct panel){ .view.question = question, .table.elapsed_ns = 1 };
	panel->table.marked_column = table_sorted_column(question, &panel->table);
	sink_open_memory(&panel->search);
	sink_open_memory(&panel->found_lines);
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

// It looks at the key as the table shows it.
static void find_rows(struct panel *panel, const char *wanted)
{
	struct sink text;

	sink_open_memory(&text);
	panel->found_rows.count = 0;
	vec_each(row, &panel->view.rows) {
		const struct tuple *key = &(*row)->key;

		sink_clear(&text);
		for (size_t i = 0; *wanted && i < key->schema->fields.count; i++) {
			table_write_key_cell(&text, key, i);
			sink_text(&text, "\n");
		}
		if (*wanted && key->stack)
			text_stack(&text, key->stack);
		if (*wanted)
			sleep_details_text(&text, sleep_sums_get((*row)->sleeps));
		if (strcasestr(sink_string(&text), wanted))
			vec_push(&panel->found_rows, *row);
	}
	panel->found_count = panel->found_rows.count;
	sink_close(&text);
}

// A hit is a line, and the indented frames of its stack.
static void find_hits(struct panel *panel, const char *wanted)
{
	const struct sink *lines = &panel->lines;
	struct sink *found = &panel->found_lines;
	const char *end = next_line(lines, lines->start);

	sink_clear(found);
	sink_bytes(found, lines->start, end - lines->start);
	panel->found_count = 0;
	for (const char *hit = end; hit < lines->cursor; hit = end) {
		size_t before = found->cursor - found->start;

		do
			end = next_line(lines, end);
		while (question_has_stacks(panel->view.question) && lines->cursor - end > 4 &&
		       !memcmp(end, "    ", 4));
		sink_bytes(found, hit, end - hit);
		if (strcasestr(sink_string(found) + before, wanted))
			panel->found_count++;
		else
			found->cursor = found->start + before;
	}
}

void panel_apply_search(struct panel *panel)
{
	const struct view *view = &panel->view;

	if (!question_streams(view->question))
		find_rows(panel, sink_string(&panel->search));
	else if (panel_has_search(panel))
		find_hits(panel, sink_string(&panel->search));
	else
		panel->found_count = MIN(view->streamed, view->question->slowest ?: UINT64_MAX);
}

size_t panel_height(const struct panel *panel)
{
	const struct view *view = &panel->view;
	size_t count = panel->found_count;

	if (!count)
		return !view->question->name; // top shows its heading from the start
	// A stack takes lines of its own.
	return question_has_stacks(view->question) ? SIZE_MAX / 2 : 1 + count;
}

// The slowest spans are in order from the top, whereas hits are added at the bottom.
static void write_lines(const struct panel *panel, struct sink *sink, size_t height)
{
	const struct sink *lines = panel_has_search(panel) ? &panel->found_lines : &panel->lines;
	const char *first = next_line(lines, lines->start), *shown = lines->cursor;

	for (size_t line = 1; line < height && shown > first; line++)
		shown = (const char *)memrchr(lines->start, '\n', shown - 1 - lines->start) + 1;
	if (panel->view.question->slowest)
		shown = first;
	sink_bytes(sink, lines->start, first - lines->start);
	sink_bytes(sink, shown, lines->cursor - shown);
}

void panel_write(struct panel *panel, struct sink *sink, size_t width, size_t height)
{
	struct view visible = panel->view;

	if (question_streams(visible.question)) {
		write_lines(panel, sink, height);
		return;
	}
	panel->table.screen_width = width;
	visible.rows = panel->found_rows;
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
	vec_free(&panel->found_rows);
	sink_close(&panel->lines);
	sink_close(&panel->search);
	sink_close(&panel->found_lines);
}
