// Writes the steps of a type-checked question. Only the step machine's limits can make it fail.
#pragma once

#include "plan/builder.h"
#include "plan/check.h"
#include "record/schema.h"

// Also sets the kind and sign of the schema's fields, of which it must have one for each of the
// typed question's, and the sign of its value.
int compile_question(struct builder *builder, const struct question *question,
		     const struct typed_question *typed, enum span_role role,
		     struct schema *schema);
