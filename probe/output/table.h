// Rows of counts in columns, for count and top.
#pragma once

#include "output/summary.h"

// Between the cells of a key. Escaped text never holds one.
#define TABLE_NEXT_CELL "\t"

// The columns are COUNT, RATE if asked for, SUM if there is one, and then the key's.
struct table_options {
	bool has_rate, is_reversed;
	int marked_column; // or -1
};

void table_write(struct sink *sink, const struct summary_view *view,
		 const struct table_options *options);
