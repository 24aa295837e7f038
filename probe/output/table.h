// Rows in columns: first the numbers, and then the key's values.
#pragma once

#include "output/columns.h"

struct table_options {
	uint64_t elapsed_ns; // over which the recent counts came; 0 for no column of rates
	int marked_column;   // that the rows are sorted by; or -1
	bool is_reversed;
	size_t screen_width; // numbers give way so that the keys show in it; 0 for no limit
};

// How many columns of numbers there are.
int table_number_columns(const struct question *question, const struct table_options *options);
// The column of the question's --sort.
int table_sorted_column(const struct question *question, const struct table_options *options);
// Sorts by the marked column: numbers from the largest, and keys from the smallest.
void table_sort(struct view *view, const struct table_options *options);
void table_write(struct sink *sink, const struct view *view, const struct table_options *options);
void table_write_key_cell(struct sink *sink, const struct tuple *key, size_t index);
