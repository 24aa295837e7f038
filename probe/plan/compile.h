// Writes the steps of a type-checked question. Only the step machine's limits can make it fail.
#pragma once

#include "plan/builder.h"
#include "plan/check.h"
#include "record/schema.h"

// The steps by which a START or an END finds the other. `typed` is that of its first stage.
void compile_pairing(struct builder *builder, const struct typed_stage *typed, uint32_t features,
		     bool is_start);
// Also sets the kind and sign of the stage's fields in the schema, which must have one for each of
// the typed stage's, and the signs of its values.
void compile_stage(struct builder *builder, const struct question *question,
		   const struct typed_stage *typed, struct schema *schema);
