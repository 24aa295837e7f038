// The sleeps of a span or a row, for each kind of output. They must have been merged.
#pragma once

#include "output/summary.h"

// Indented lines: the wakers of each of the longest stacks, and then that stack.
void sleep_details_text(struct sink *sink, struct sleeps sleeps);
// ,"sleeps":[...]
void sleep_details_json(struct sink *sink, struct sleeps sleeps);

// For a flame graph, replaces each row by one for each of its sleeps. That has the row's key, the
// sleep's stack with the waker on top, and its time. The new rows are the caller's to free.
void sleep_details_split_rows(row_list *rows);
