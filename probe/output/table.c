#include "output/table.h"

#include "common/clock.h"

enum { NUMBER_WIDTH = 10, SUM_WIDTH = 16, KEY_WIDTH_MAX = 60 };

// The last of the key's columns needs none.
struct widths {
	size_t count, sum, keys[FIELDS_MAX];
};

static void write_number(struct sink *sink, wide_int value, size_t width)
{
	size_t start, length;

	sink_reserve(sink, width + 2 * TEXT_NUMBER_MAX);
	start = sink->cursor - sink->start;
	sink_i128(sink, value);
	length = sink->cursor - sink->start - start;
	sink_pad(sink, length, width);
	if (length < width) {
		memmove(sink->cursor - length, sink->start + start, length);
		memset(sink->start + start, ' ', width - length);
	}
}

static size_t cell_length(const char *cell)
{
	return strcspn(cell, TABLE_NEXT_CELL "\n");
}

static size_t number_length(struct sink *sink, wide_int value)
{
	size_t start = sink->cursor - sink->start, length;

	sink_i128(sink, value);
	length = sink->cursor - sink->start - start;
	sink->cursor -= length;
	return length;
}

static struct widths measure(struct sink *sink, const struct summary_view *view)
{
	const expression_list *fields = &view->query->fields;
	wide_int least_sum = 0, most_sum = 0;
	struct widths widths = { 0 };
	uint64_t most_count = 0;

	for (size_t i = 0; i + 1 < fields->count; i++)
		widths.keys[i] = text_columns_escaped(fields->items[i].label) + 1;
	vec_each(row, &view->rows) {
		const char *cell = (*row)->key;

		most_count = MAX(most_count, (*row)->count);
		least_sum = MIN(least_sum, (*row)->sum);
		most_sum = MAX(most_sum, (*row)->sum);
		for (size_t i = 0; i + 1 < fields->count; i++, cell += cell_length(cell) + 1) {
			size_t columns = text_columns(cell, cell_length(cell));

			widths.keys[i] = MAX(widths.keys[i], MIN(columns, KEY_WIDTH_MAX));
		}
	}
	widths.count = MAX(NUMBER_WIDTH, text_digits(most_count));
	widths.sum = MAX(number_length(sink, least_sum), number_length(sink, most_sum));
	widths.sum = MAX(widths.sum, SUM_WIDTH);
	return widths;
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
			  const struct table_options *options, const struct widths *widths)
{
	int column = 0;

	sink_style(sink, STYLE_HEADING);
	write_number_heading(sink, mark(options, &column), "COUNT", (int)widths->count);
	if (options->has_rate)
		write_number_heading(sink, mark(options, &column), "RATE/s", NUMBER_WIDTH + 2);
	if (query->value.root)
		write_number_heading(sink, mark(options, &column), "SUM", (int)widths->sum + 2);
	for (size_t i = 0; i < query->fields.count; i++) {
		const char *label = query->fields.items[i].label, *marked = mark(options, &column);

		sink_printf(sink, "  %s", marked);
		sink_escaped(sink, label, strlen(label), ESCAPE_BARE);
		sink_pad(sink, text_columns_escaped(label) + strlen(marked), widths->keys[i]);
	}
	sink_text(sink, query->has_stack ? "  (and stack)" : "");
	sink_style(sink, STYLE_PLAIN);
	sink_text(sink, "\n");
}

void table_write(struct sink *sink, const struct summary_view *view,
		 const struct table_options *options)
{
	const struct query *query = view->query;
	struct widths widths = measure(sink, view);

	write_heading(sink, query, options, &widths);
	vec_each(each, &view->rows) {
		const struct summary_row *row = *each;
		const char *cell = row->key;

		sink_style(sink, STYLE_AMOUNT);
		write_number(sink, row->count, widths.count);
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
			write_number(sink, row->sum, widths.sum);
		}
		sink_style(sink, STYLE_PLAIN);
		for (size_t i = 0; i < query->fields.count; i++) {
			size_t length = cell_length(cell);

			sink_text(sink, "  ");
			sink_bytes(sink, cell, length);
			sink_pad(sink, widths.keys[i] ? text_columns(cell, length) : 0,
				 widths.keys[i]);
			cell += length + (cell[length] == *TABLE_NEXT_CELL);
		}
		sink_text(sink, cell);
		sink_text(sink, "\n");
		sink_end_record(sink);
	}
}
