// Rows in columns: first the numbers, and then the key's values.
#pragma once

#include "output/view.h"

struct table_options {
	uint64_t elapsed_ns; // over which the recent counts came; 0 for no column of rates
	int marked_column;   // that the rows are sorted by; or -1
	bool is_reversed;
	bool is_compact; // so that the keys still fit into 80 columns
};

enum { TABLE_COUNT_COLUMN, TABLE_RATE_COLUMN };

// How many columns of numbers there are. The last is the one that ranks the rows, if there is a
// sum.
int table_number_columns(const struct question *question, const struct table_options *options);
// Sorts by the marked column: numbers from the largest, and keys from the smallest.
void table_sort(struct view *view, const struct table_options *options);
void table_write(struct sink *sink, const struct view *view, const struct table_options *options);

void table_write_key_cell(struct sink *sink, const struct tuple *key, size_t index);
// A duration for latency, and else a plain number.
void table_write_value(struct sink *sink, const struct question *question, wide_int value);
void table_write_mean(struct sink *sink, const struct question *question,
		      const struct summary_row *row);
