// When each part of a question's expressions is computed. They may name the arguments of up to
// three hits, which are gone by the time of the next: an outer span's START, the hit or START
// itself, and an END. So each hit computes the largest parts that need nothing else. If such a part
// is a whole field, it goes into that hit's record. Otherwise it is a number that is carried to a
// later stage.
#pragma once

#include "bpf/record.h"
#include "query/question.h"

enum stage {
	STAGE_OUTER, // at the START of the span of --during
	STAGE_OWN,   // at the hit, or at START
	STAGE_END,
	STAGE_SPAN, // once END has found its START; it can compute, but reads no memory
	STAGE_COUNT,
};

typedef VEC(const struct node *) node_list;

struct carried {
	const struct node *node;
	enum stage stage; // that computes it
	uint8_t index;	  // among the step machine's carried numbers
};

struct stages {
	node_list filters[STAGE_COUNT]; // all must be true
	enum stage of_field[FIELDS_MAX];
	VEC(struct carried) carried;
	uint8_t kept_count, from_end_count; // of those, from START or before, and from END
	bool needs_end;			    // some expression has end.NAME or duration
};

// It refuses names that the question cannot have. Free the result in any case.
int stages_make(struct stages *stages, const struct question *question);
void stages_free(struct stages *stages);
// NULL unless the node is carried.
const struct carried *stages_find_carried(const struct stages *stages, const struct node *node);
// In a latency, this name means the span's duration, even if START has an argument so called.
bool node_is_duration(const struct question *question, const struct node *node);
