#include "output/table.h"

#include "common/clock.h"

enum { NUMBER_WIDTH = 10, SUM_WIDTH = 16, KEY_WIDTH_MAX = 60 };

static size_t characters_in(const char *text, size_t length)
{
	size_t count = 0;

	for (size_t i = 0; i < length; i++)
		count += (text[i] & 0xc0) != 0x80;
	return count;
}

static void pad(struct sink *sink, size_t used, size_t width)
{
	size_t missing = width > used ? width - used : 0;

	sink->cursor = (char *)memset(sink_reserve(sink, missing), ' ', missing) + missing;
}

static void write_number(struct sink *sink, wide_int value, size_t width)
{
	size_t start, length;

	sink_reserve(sink, width + 2 * TEXT_NUMBER_MAX);
	start = sink->cursor - sink->start;
	sink_i128(sink, value);
	length = sink->cursor - sink->start - start;
	pad(sink, length, width);
	if (length < width) {
		memmove(sink->cursor - length, sink->start + start, length);
		memset(sink->start + start, ' ', width - length);
	}
}

static size_t cell_length(const char *cell)
{
	return strcspn(cell, TABLE_NEXT_CELL "\n");
}

static void measure(const struct summary_view *view, size_t *widths)
{
	const expression_list *fields = &view->query->fields;

	// The last column needs no width.
	for (size_t i = 0; i + 1 < fields->count; i++)
		widths[i] = strlen(fields->items[i].label) + 1;
	vec_each(row, &view->rows) {
		const char *cell = (*row)->key;

		for (size_t i = 0; i + 1 < fields->count; i++, cell += cell_length(cell) + 1)
			widths[i] = MAX(widths[i],
					MIN(characters_in(cell, cell_length(cell)), KEY_WIDTH_MAX));
	}
}

static const char *mark(const struct table_options *options, int *column)
{
	return (*column)++ != options->marked_column ? "" : options->is_reversed ? "^" : "*";
}

static void write_number_heading(struct sink *sink, const char *mark, const char *name, int width)
{
	sink_printf(sink, "%*s%s", width - (int)strlen(name), mark, name);
}

static void write_heading(struct sink *sink, const struct query *query,
			  const struct table_options *options, const size_t *widths)
{
	int column = 0;

	write_number_heading(sink, mark(options, &column), "COUNT", NUMBER_WIDTH);
	if (options->has_rate)
		write_number_heading(sink, mark(options, &column), "RATE/s", NUMBER_WIDTH + 2);
	if (query->value.root)
		write_number_heading(sink, mark(options, &column), "SUM", SUM_WIDTH + 2);
	for (size_t i = 0; i < query->fields.count; i++) {
		const char *label = query->fields.items[i].label, *marked = mark(options, &column);

		sink_printf(sink, "  %s", marked);
		sink_escaped(sink, label, strlen(label), ESCAPE_BARE);
		pad(sink, strlen(label) + strlen(marked), widths[i]);
	}
	sink_text(sink, query->has_stack ? "  (and stack)\n" : "\n");
}

void table_write(struct sink *sink, const struct summary_view *view,
		 const struct table_options *options)
{
	const struct query *query = view->query;
	size_t widths[FIELDS_MAX] = { 0 };

	measure(view, widths);
	write_heading(sink, query, options, widths);
	vec_each(each, &view->rows) {
		const struct summary_row *row = *each;
		const char *cell = row->key;

		write_number(sink, row->count, NUMBER_WIDTH);
		if (options->has_rate) {
			sink_text(sink, "  ");
			write_number(
				sink,
				((wide_int)row->recent_count * NS_PER_S + view->elapsed_ns / 2) /
					MAX(view->elapsed_ns, 1),
				NUMBER_WIDTH);
		}
		if (query->value.root) {
			sink_text(sink, "  ");
			write_number(sink, row->sum, SUM_WIDTH);
		}
		for (size_t i = 0; i < query->fields.count; i++) {
			size_t length = cell_length(cell);

			sink_text(sink, "  ");
			sink_bytes(sink, cell, length);
			pad(sink, widths[i] ? characters_in(cell, length) : 0, widths[i]);
			cell += length + (cell[length] == *TABLE_NEXT_CELL);
		}
		sink_text(sink, cell);
		sink_text(sink, "\n");
		sink_end_record(sink);
	}
}
