// The plan of `record` at one site: it sends all that a later question can ask of a hit.
#pragma once

#include "plan/builder.h"
#include "plan/check.h"
#include "record/schema.h"

// `typed` has the question's --if, and as its fields the arguments and then --print. It writes the
// steps, the schema's fields, and what the recording is to say of the site.
//
// Each of the site's values has a field for its number and one for its text, or a single one for a
// guess. If it has filtered STARTs, the value of --if comes last.
int capture_compile(struct builder *builder, const struct question *question,
		    const struct typed_stage *typed, struct schema *schema);
