#include "output/table.h"

#include "common/clock.h"

enum { COMPACT_WIDTH = 8, NUMBER_WIDTH = 10, SUM_WIDTH = 16, KEY_WIDTH_MAX = 60, GAP = 2 };

enum statistic { COUNT, RATE, MEAN, P50, P99, MAXIMUM, SUM, STATISTICS };

static const char *const headings[] = { "COUNT", "RATE/s", "MEAN", "P50", "P99", "MAX", "SUM" };

struct table {
	const struct question *question;
	const struct table_options *options;
	enum statistic numbers[STATISTICS];
	int number_count;
	// The last of the key's columns needs no width.
	size_t number_widths[STATISTICS], key_widths[FIELDS_MAX];
};

static bool is_shown(const struct table *table, enum statistic statistic)
{
	if (statistic == COUNT)
		return true;
	if (statistic == RATE)
		return table->options->elapsed_ns > 0;
	if (statistic == SUM)
		return question_has_value(table->question);
	return question_has_histograms(table->question) &&
	       !(statistic == P50 && table->options->is_compact);
}

static struct table table_for(const struct question *question, const struct table_options *options)
{
	struct table table = { .question = question, .options = options };

	for (enum statistic statistic = COUNT; statistic < STATISTICS; statistic++)
		if (is_shown(&table, statistic))
			table.numbers[table.number_count++] = statistic;
	return table;
}

int table_number_columns(const struct question *question, const struct table_options *options)
{
	return table_for(question, options).number_count;
}

static wide_int number_at(const struct table *table, const struct summary_row *row, int column)
{
	uint64_t elapsed_ns = table->options->elapsed_ns;

	switch (table->numbers[column]) {
	case COUNT:
		return row->count;
	case RATE:
		return ((wide_int)row->recent_count * NS_PER_S + elapsed_ns / 2) /
		       MAX(elapsed_ns, 1);
	case MEAN: // only for sorting, and in hundredths
		return row->sum * 100 / row->count;
	case P50:
		return histogram_percentile(&row->buckets, row->count, 50);
	case P99:
		return histogram_percentile(&row->buckets, row->count, 99);
	case MAXIMUM:
		return row->buckets.items[row->buckets.count - 1].most;
	default:
		return row->sum;
	}
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct summary_row *a = *(struct summary_row *const *)left,
				 *b = *(struct summary_row *const *)right;
	const struct table *table = context;
	int column = table->options->marked_column, key = column - table->number_count, order;

	if (key >= 0) {
		order = key_compare_values(&a->key.data[key], &b->key.data[key]);
	} else {
		wide_int excess = number_at(table, b, column) - number_at(table, a, column);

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

void table_write_value(struct sink *sink, const struct question *question, wide_int value)
{
	if (question->kind == QUESTION_LATENCY)
		sink->cursor = text_duration(sink_reserve(sink, TEXT_NUMBER_MAX), value);
	else
		sink_i128(sink, value);
}

void table_write_mean(struct sink *sink, const struct question *question,
		      const struct summary_row *row)
{
	if (question->kind == QUESTION_LATENCY || row->sum % row->count == 0)
		table_write_value(sink, question, row->sum / row->count);
	else
		sink_printf(sink, "%.2Lf", (long double)row->sum / row->count);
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

	if (table->numbers[column] <= RATE)
		sink_i128(sink, number_at(table, row, column));
	else if (table->numbers[column] == MEAN)
		table_write_mean(sink, table->question, row);
	else
		table_write_value(sink, table->question, number_at(table, row, column));
	return sink->cursor - sink->start - start;
}

static size_t write_key(struct sink *sink, const struct summary_row *row, size_t index)
{
	size_t start = sink->cursor - sink->start;

	table_write_key_cell(sink, &row->key, index);
	return sink->cursor - sink->start - start;
}

// Writes each cell, and takes it back.
static void measure(struct sink *sink, struct table *table, const row_list *rows)
{
	const expression_list *fields = &table->question->fields;
	bool is_sum_wide = table->question->kind == QUESTION_COUNT;

	for (int i = 0; i < table->number_count; i++)
		table->number_widths[i] = table->options->is_compact		    ? COMPACT_WIDTH
					  : table->numbers[i] == SUM && is_sum_wide ? SUM_WIDTH
										    : NUMBER_WIDTH;
	for (size_t i = 0; i + 1 < fields->count; i++)
		table->key_widths[i] = text_columns_escaped(fields->items[i].label) + 1;
	vec_each(row, rows) {
		for (int i = 0; i < table->number_count; i++) {
			size_t length = write_number(sink, table, *row, i);

			sink->cursor -= length;
			table->number_widths[i] = MAX(table->number_widths[i], length);
		}
		for (size_t i = 0; i + 1 < fields->count; i++) {
			size_t length = write_key(sink, *row, i), columns;

			sink->cursor -= length;
			columns = text_columns(sink->cursor, length);
			table->key_widths[i] =
				MAX(table->key_widths[i], MIN(columns, KEY_WIDTH_MAX));
		}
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
	for (int i = 0; i < table->number_count; i++) {
		bool is_total = table->numbers[i] == SUM && question->kind == QUESTION_LATENCY;
		const char *name = is_total ? "TOTAL" : headings[table->numbers[i]];

		sink_printf(sink, "%*s%s",
			    (int)(table->number_widths[i] + (i ? GAP : 0) - strlen(name)),
			    mark(table->options, i), name);
	}
	for (size_t i = 0; i < question->fields.count; i++) {
		const char *label = question->fields.items[i].label,
			   *marked = mark(table->options, table->number_count + (int)i);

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

static void write_row(struct sink *sink, const struct table *table, const struct summary_row *row)
{
	sink_style(sink, STYLE_AMOUNT);
	for (int i = 0; i < table->number_count; i++)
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
	if (row->key.stack)
		text_stack(sink, row->key.stack);
	sink_end_record(sink);
}

void table_write(struct sink *sink, const struct view *view, const struct table_options *options)
{
	struct table table = table_for(view->question, options);

	measure(sink, &table, &view->rows);
	write_heading(sink, &table);
	vec_each(row, &view->rows)
		write_row(sink, &table, *row);
}
