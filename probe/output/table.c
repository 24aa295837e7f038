#include "output/table.h"

#include "output/sleep_details.h"

enum { GAP = 2, KEY_WIDTH_MAX = 60, KEY_ROOM_MIN = 28, SHARE_BAR_WIDTH = 20 };
// Counts and their sums have room to grow, so that the tables of successive intervals line up.
enum { COUNT_WIDTH = 10, SUM_WIDTH = 16, NUMBER_WIDTH = 8 };

struct table {
	const struct question *question;
	const struct table_options *options;
	struct columns numbers;
	// A number that is left out has no width, and the last of the key's columns needs none.
	size_t number_widths[COLUMNS_MAX], key_widths[FIELDS_MAX];
};

static struct table table_for(const struct question *question, const struct table_options *options)
{
	struct table table = { .question = question, .options = options };

	columns_init(&table.numbers, question, options->elapsed_ns);
	return table;
}

int table_number_columns(const struct question *question, const struct table_options *options)
{
	return table_for(question, options).numbers.count;
}

int table_sorted_column(const struct question *question, const struct table_options *options)
{
	struct table table = table_for(question, options);
	int column = 0;

	while (column < table.numbers.count &&
	       table.numbers.items[column].order != question_row_order(question))
		column++;
	return column;
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct summary_row *a = *(struct summary_row *const *)left,
				 *b = *(struct summary_row *const *)right;
	const struct table *table = context;
	int column = table->options->marked_column, key = column - table->numbers.count, order;

	if (key > 0) {
		order = key_compare_values(&a->key.data[key], &b->key.data[key]);
	} else if (key == 0) { // the key may be just a stack
		order = key_compare(&a->key, &b->key);
	} else {
		wide_int excess = columns_measure(&table->numbers, column, b) -
				  columns_measure(&table->numbers, column, a);

		order = (excess > 0) - (excess < 0);
	}
	return (table->options->is_reversed ? -order : order) ?: key_compare(&a->key, &b->key);
}

void table_sort(struct view *view, const struct table_options *options)
{
	struct table table = table_for(view->question, options);

	if (view->rows.count)
		qsort_r(view->rows.items, view->rows.count, sizeof *view->rows.items, compare_rows,
			&table);
}

void table_write_key_cell(struct sink *sink, const struct tuple *key, size_t index)
{
	bool is_probe = key->schema->fields.items[index].kind == FIELD_PROBE;

	sink_datum(sink, &key->data[index], is_probe ? ESCAPE_BARE : ESCAPE_QUOTED);
}

// These two return how many bytes they have written.
static size_t write_number(struct sink *sink, const struct table *table,
			   const struct summary_row *row, int column)
{
	size_t start = sink->cursor - sink->start;

	columns_write_cell(sink, &table->numbers, column, row);
	return sink->cursor - sink->start - start;
}

static size_t write_key(struct sink *sink, const struct summary_row *row, size_t index)
{
	size_t start = sink->cursor - sink->start;

	table_write_key_cell(sink, &row->key, index);
	return sink->cursor - sink->start - start;
}

// It leaves room for the mark of the sorted column.
static size_t least_width(const struct table *table, int index)
{
	const struct column *column = &table->numbers.items[index];
	size_t width = column->statistic == STATISTIC_PART_SPANS ? 0 : NUMBER_WIDTH;

	if (table->question->kind == QUESTION_COUNT &&
	    !(table->question->name && table->options->screen_width))
		width = column->statistic == STATISTIC_SUM ? SUM_WIDTH : COUNT_WIDTH;
	return MAX(width, text_columns_escaped(column->heading) + 1);
}

static bool has_lines_of_parts(const struct table *table)
{
	return extras_part_count(table->question) && !table->options->elapsed_ns;
}

// Writes each cell, and takes it back.
static void measure(struct sink *sink, struct table *table, const row_list *rows)
{
	const expression_list *fields = &table->question->fields;

	for (int i = 0; i < table->numbers.count; i++)
		table->number_widths[i] = least_width(table, i);
	for (size_t i = 0; i + 1 < fields->count; i++)
		table->key_widths[i] = text_columns_escaped(fields->items[i].label) + 1;
	vec_each(row, rows) {
		for (int i = 0; i < table->numbers.count; i++) {
			size_t length = write_number(sink, table, *row, i);

			sink->cursor -= length;
			table->number_widths[i] = MAX(table->number_widths[i], length);
		}
		for (size_t i = 0; has_lines_of_parts(table) && i < table->question->part_count;
		     i++)
			table->number_widths[COUNT_COLUMN] =
				MAX(table->number_widths[COUNT_COLUMN],
				    text_digits(extras_part_spans(row_amounts(*row), i)));
		for (size_t i = 0; i + 1 < fields->count; i++) {
			size_t length = write_key(sink, *row, i), columns;

			sink->cursor -= length;
			columns = text_columns(sink->cursor, length);
			table->key_widths[i] =
				MAX(table->key_widths[i], MIN(columns, KEY_WIDTH_MAX));
		}
	}
}

static void fit_to_screen(struct table *table)
{
	const struct column *columns = table->numbers.items;

	for (;;) {
		size_t width = table->question->fields.count ? KEY_ROOM_MIN : 0;
		int victim = COUNT_COLUMN;

		for (int i = 0; i < table->numbers.count; i++) {
			if (!table->number_widths[i])
				continue;
			width += table->number_widths[i] + GAP;
			if (columns[i].dispensability > columns[victim].dispensability &&
			    i != table->options->marked_column)
				victim = i;
		}
		if (width <= table->options->screen_width || victim == COUNT_COLUMN)
			return;
		table->number_widths[victim] = 0;
	}
}

static const char *mark(const struct table_options *options, int column)
{
	return column != options->marked_column ? "" : options->is_reversed ? "^" : "*";
}

static void write_heading(struct sink *sink, const struct table *table)
{
	const struct question *question = table->question;

	sink_style(sink, STYLE_HEADING);
	for (int i = 0; i < table->numbers.count; i++) {
		const char *heading = table->numbers.items[i].heading;
		size_t room = table->number_widths[i] + (i ? GAP : 0);

		if (!table->number_widths[i])
			continue;
		sink_printf(sink, "%*s", (int)(room - text_columns_escaped(heading)),
			    mark(table->options, i));
		sink_escaped(sink, heading, strlen(heading), ESCAPE_BARE);
	}
	for (size_t i = 0; i < question->fields.count; i++) {
		const char *label = question->fields.items[i].label,
			   *marked = mark(table->options, table->numbers.count + (int)i);

		sink_printf(sink, "  %s", marked);
		sink_escaped(sink, label, strlen(label), ESCAPE_BARE);
		sink_pad(sink, text_columns_escaped(label) + strlen(marked), table->key_widths[i]);
	}
	sink_text(sink, question->has_stack ? "  (and stack)" : "");
	sink_style(sink, STYLE_PLAIN);
	sink_text(sink, "\n");
}

// Moves the last `length` bytes to the right end of a cell.
static void align_right(struct sink *sink, size_t length, size_t width)
{
	sink_pad(sink, length, width);
	memmove(sink->cursor - length, sink->cursor - width, length);
	memset(sink->cursor - width, ' ', width - length);
}

// Its count and its time stand below those of the row. A span that never ran is left out.
static void write_part(struct sink *sink, const struct table *table, const struct summary_row *row,
		       size_t part)
{
	const struct question *question = table->question;
	wide_int time = extras_part_time(question, row_amounts(row), part),
		 total = MAX(row->sum, 1);
	int percent = (int)((MIN(time, total) * 100 + total / 2) / total);
	char spans[TEXT_NUMBER_MAX] = "", duration[TEXT_NUMBER_MAX];

	if (part < question->part_count) {
		uint64_t count = extras_part_spans(row_amounts(row), part);

		if (!count && !time)
			return;
		*text_u64(spans, count) = '\0';
	}
	*text_duration(duration, time) = '\0';
	sink_printf(sink, "%*s%*s  %3d%% |%s%-*.*s%s| ", (int)table->number_widths[0], spans,
		    (int)table->number_widths[1] + GAP, duration, percent,
		    sink_style_code(sink, STYLE_AMOUNT), SHARE_BAR_WIDTH,
		    (percent * SHARE_BAR_WIDTH + 50) / 100, "####################",
		    sink_style_code(sink, STYLE_PLAIN));
	sink_styled(sink, STYLE_PROBE, extras_part_name(question, part));
	sink_text(sink, "\n");
}

static void write_row(struct sink *sink, const struct table *table, const struct summary_row *row)
{
	sink_style(sink, STYLE_AMOUNT);
	for (int i = 0; i < table->numbers.count; i++)
		if (table->number_widths[i])
			align_right(sink, write_number(sink, table, row, i),
				    table->number_widths[i] + (i ? GAP : 0));
	sink_style(sink, STYLE_PLAIN);
	for (size_t i = 0; i < table->question->fields.count; i++) {
		size_t length;

		sink_text(sink, "  ");
		length = write_key(sink, row, i);
		if (table->key_widths[i])
			sink_pad(sink, text_columns(sink->cursor - length, length),
				 table->key_widths[i]);
	}
	sink_text(sink, "\n");
	for (size_t i = 0; has_lines_of_parts(table) && i < extras_part_count(table->question); i++)
		write_part(sink, table, row, i);
	if (row->key.stack)
		text_stack(sink, row->key.stack);
	sleep_details_text(sink, sleep_sums_get(row->sleeps));
	sink_end_record(sink);
}

void table_write(struct sink *sink, const struct view *view, const struct table_options *options)
{
	struct table table = table_for(view->question, options);

	measure(sink, &table, &view->rows);
	if (options->screen_width)
		fit_to_screen(&table);
	write_heading(sink, &table);
	vec_each(row, &view->rows) {
		if (has_lines_of_parts(&table) && row > view->rows.items)
			sink_text(sink, "\n");
		write_row(sink, &table, *row);
	}
}
