// The steps that only a site of a recording has.
#pragma once

#include "plan/builder.h"
#include "plan/typed.h"

// Returns the register of the number at this index; see source/recorded_source.h.
uint8_t compile_recorded_word(struct builder *builder, size_t index, uint8_t reg);
// The step that appends a TYPED_RECORDED text, for the caller to add.
struct step compile_recorded_text(struct builder *builder, const struct typed_node *leaf,
				  uint8_t reg);
// Ends a hit that has failed the --if of the recording.
void compile_recorded_filter(struct builder *builder);
