// What a question needs of the handler.
#pragma once

#include "bpf/step.h"
#include "query/question.h"

// A mask of enum feature.
uint16_t features_of(const struct question *question);
// The most fields that its records can have.
size_t features_most_fields(const struct question *question);
// The most texts that its comparisons can hold at one time.
size_t features_compared_texts(const struct question *question);
