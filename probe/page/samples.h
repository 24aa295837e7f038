// The arguments of some spans of one kind, from which the keys of its table are chosen.
#pragma once

#include "common/text_list.h"
#include "record/hit.h"

struct samples {
	VEC(struct sampled_argument) arguments;
	uint64_t offered;
};

// Keeps an even sample of the spans that it is offered.
void samples_offer(struct samples *samples, const struct hit *hit);
// `name` is written as in an expression, such as "query" or "end.status".
bool samples_have_argument(const struct samples *samples, const char *name);
// Appends the names of the arguments that sort the spans into a few groups.
void samples_choose_keys(const struct samples *samples, text_list *keys);
void samples_free(struct samples *samples);
