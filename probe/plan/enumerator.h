// What a name such as OP_PUT means in an expression.
#pragma once

#include "query/question.h"
#include "source/site.h"

// It looks in the types of the site's arguments, then in the question's provider files, and then in
// the built-in declarations of the site's provider. Returns NULL if none has it.
const struct enumerator *enumerator_at(const struct question *question, const struct site *site,
				       const char *name);
