// The step machine's settings, and how much memory of each kind the questions need.
#pragma once

#include "bpf/scratch.h"
#include "query/question.h"

enum { FRONT_ROWS_MAX = 4096 };

struct sizing {
	struct settings settings;
	uint32_t table_rows;
	struct question_sizing {
		uint32_t table_rows, span_pieces, span_depth_max;
	} questions[QUESTIONS_MAX];
};

// With `swaps_tables`, rows can be harvested while the run goes on. It sets one scratch, and leaves
// the settings that only the kernel needs at 0.
int sizing_for(struct sizing *sizing, const question_list *questions, bool swaps_tables);
// Makes room for sites that have more arguments than their source allows, as those of a recording
// may.
void sizing_allow_any_arguments(struct sizing *sizing);
// For all scratches and tables.
size_t sizing_front_row_count(const struct sizing *sizing);
// The size of the buffer that holds the records of all scratches.
size_t sizing_records_size(const struct sizing *sizing);
