// Structs and unions, and C++ classes.
#pragma once

#include "query/c_declaration.h"

bool c_starts_struct(const struct c_token *token);
// Reads "struct item", "struct item { ... }" or "struct { ... }". In a file, a body that cannot be
// laid out is no error until an expression needs it.
int c_parse_struct(struct c_cursor *cursor, struct c_scope *scope, bool is_typedef,
		   const struct type **type);

// The struct or union that the scope has seen with this tag, or NULL.
const struct type *c_find_tag(const struct c_scope *scope, const struct c_token *tag);
void c_tags_free(struct c_scope *scope);
