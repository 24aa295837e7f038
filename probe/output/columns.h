// The numbers that a question's table has for each row.
#pragma once

#include "output/view.h"

enum statistic {
	STATISTIC_COUNT,
	STATISTIC_RATE,
	STATISTIC_SUM,
	STATISTIC_SELF,
	STATISTIC_MEAN,
	STATISTIC_PERCENTILE,
	STATISTIC_MAX,
	STATISTIC_PART_TIME,
	STATISTIC_PART_SPANS,
};

struct column {
	enum statistic statistic;
	unsigned which; // sum, percentile or part
	const char *heading;
	enum row_order order; // the --sort that means it, or SORT_DEFAULT if none does
	// A narrow screen leaves out the columns with the highest first, and never those with 0.
	int dispensability;
};

enum { COLUMNS_MAX = 9 + 2 * ALL_PARTS_MAX };
// Every table starts with these; only a live one has the second.
enum { COUNT_COLUMN, RATE_COLUMN };

struct columns {
	const struct question *question;
	uint64_t elapsed_ns; // over which the recent counts came; 0 for no column of rates
	struct column items[COLUMNS_MAX];
	int count;
};

void columns_init(struct columns *columns, const struct question *question, uint64_t elapsed_ns);
// What the row is sorted by in that column.
wide_int columns_measure(const struct columns *columns, int column, const struct summary_row *row);
void columns_write_cell(struct sink *sink, const struct columns *columns, int column,
			const struct summary_row *row);

// A duration for latency, and else a plain number.
void columns_write_value(struct sink *sink, const struct question *question, wide_int value);
void columns_write_mean(struct sink *sink, const struct question *question,
			const struct summary_row *row);
