#include "output/columns.h"

#include "common/clock.h"

static const struct column histogram_columns[] = {
	{ STATISTIC_MEAN, .heading = "MEAN", .order = SORT_MEAN, .dispensability = 1 },
	{ STATISTIC_PERCENTILE, 50, "P50", .dispensability = 6 },
	{ STATISTIC_PERCENTILE, 90, "P90", .dispensability = 7 },
	{ STATISTIC_PERCENTILE, 99, "P99", SORT_P99, .dispensability = 2 },
	{ STATISTIC_MAX, .heading = "MAX", .order = SORT_MAX, .dispensability = 3 },
};

static void add(struct columns *columns, struct column column)
{
	columns->items[columns->count++] = column;
}

static void add_sums(struct columns *columns)
{
	const struct question *question = columns->question;
	struct column first = { STATISTIC_SUM, .heading = "SUM", .order = SORT_TOTAL };

	if (question_has_histograms(question))
		first.heading = "TOTAL";
	else if (question->more_sums.count)
		first.heading = extras_sum_label(question, 0);
	add(columns, first);
	for (unsigned i = 1; i <= question->more_sums.count; i++)
		add(columns,
		    (struct column){ STATISTIC_SUM, i, .heading = extras_sum_label(question, i) });
	// Spans that are paired by key do not nest. Beside parts, self time says the least.
	if (question->kind == QUESTION_LATENCY &&
	    (!question->pair_key.root || question->sort == SORT_SELF))
		add(columns,
		    (struct column){ STATISTIC_SELF, .heading = "SELF", .order = SORT_SELF,
				     .dispensability = extras_part_count(question) ? 5 : 1 });
}

// On the live screen, a key has just one line, and one can sort by a part.
static void add_parts(struct columns *columns)
{
	const struct question *question = columns->question;

	for (unsigned i = 0; i < extras_part_count(question); i++) {
		add(columns, (struct column){ STATISTIC_PART_TIME, i,
					      .heading = extras_part_name(question, i) });
		if (i < question->part_count)
			add(columns, (struct column){ STATISTIC_PART_SPANS, i, .heading = "#" });
	}
}

void columns_init(struct columns *columns, const struct question *question, uint64_t elapsed_ns)
{
	bool has_histograms = question_has_histograms(question);

	*columns = (struct columns){ .question = question, .elapsed_ns = elapsed_ns };
	add(columns, (struct column){ STATISTIC_COUNT, .heading = "COUNT", .order = SORT_COUNT });
	if (elapsed_ns)
		add(columns, (struct column){ STATISTIC_RATE, .heading = "RATE/s",
					      .dispensability = has_histograms ? 4 : 0 });
	if (question_has_value(question))
		add_sums(columns);
	for (size_t i = 0; i < LENGTH(histogram_columns); i++)
		if (has_histograms || histogram_columns[i].order == question_row_order(question))
			add(columns, histogram_columns[i]);
	if (elapsed_ns)
		add_parts(columns);
}

wide_int columns_measure(const struct columns *columns, int column, const struct summary_row *row)
{
	const struct column *item = &columns->items[column];

	switch (item->statistic) {
	case STATISTIC_RATE:
		return ((wide_int)row->recent_count * NS_PER_S + columns->elapsed_ns / 2) /
		       columns->elapsed_ns;
	case STATISTIC_PERCENTILE:
		return histogram_percentile(&row->buckets, row->count, item->which);
	case STATISTIC_SUM:
		return extras_sum(row_amounts(row), item->which);
	case STATISTIC_PART_TIME:
		return extras_part_time(columns->question, row_amounts(row), item->which);
	case STATISTIC_PART_SPANS:
		return extras_part_spans(row_amounts(row), item->which);
	default:
		return summary_measure(row, item->order);
	}
}

void columns_write_cell(struct sink *sink, const struct columns *columns, int column,
			const struct summary_row *row)
{
	enum statistic statistic = columns->items[column].statistic;

	if (statistic == STATISTIC_COUNT || statistic == STATISTIC_RATE ||
	    statistic == STATISTIC_PART_SPANS)
		sink_i128(sink, columns_measure(columns, column, row));
	else if (statistic == STATISTIC_MEAN)
		columns_write_mean(sink, columns->question, row);
	else
		columns_write_value(sink, columns->question, columns_measure(columns, column, row));
}

void columns_write_value(struct sink *sink, const struct question *question, wide_int value)
{
	if (question->kind == QUESTION_LATENCY)
		sink->cursor = text_duration(sink_reserve(sink, TEXT_NUMBER_MAX), value);
	else
		sink_i128(sink, value);
}

void columns_write_mean(struct sink *sink, const struct question *question,
			const struct summary_row *row)
{
	if (question->kind == QUESTION_LATENCY || row->sum % row->count == 0)
		columns_write_value(sink, question, row->sum / row->count);
	else
		sink_printf(sink, "%.2Lf", (long double)row->sum / row->count);
}
