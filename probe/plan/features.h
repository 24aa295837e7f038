// What a question needs of the handler.
#pragma once

#include "bpf/step.h"
#include "query/stages.h"

// A mask of enum feature: all that any of its plans needs.
uint32_t features_of(const struct question *question);
// Those that the plans of its own hits or spans have in common.
uint32_t features_of_own_plans(const struct question *question, const struct stages *stages);
// Given those, the features of its plan at the sites of this pattern.
uint32_t features_at(const struct question *question, const struct pattern *pattern, uint32_t own);
// How many numbers its records have beside their value; see enum extra.
uint8_t features_extra_count(const struct question *question);
// The most fields that its records can have, in all their sections.
size_t features_most_fields(const struct question *question);
// The most texts that its comparisons can hold at one time.
size_t features_compared_texts(const struct question *question);
