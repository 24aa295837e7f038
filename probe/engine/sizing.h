// The handler's settings and the sizes of its maps, as the questions need them.
#pragma once

#include "bpf/control.h"
#include "query/question.h"

struct bpf_object;

struct sizing {
	struct settings settings;
	uint32_t records_size; // for all scratches
	uint32_t ring_size, table_rows, span_pieces;
	bool swaps_tables;
};

int sizing_for(struct sizing *sizing, const question_list *questions, bool swaps_tables);
// Sizes the maps of an object that is yet to be loaded.
void sizing_apply(const struct sizing *sizing, struct bpf_object *object);
