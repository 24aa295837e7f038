// C's enums, and C++'s.
#pragma once

#include "query/c_declaration.h"

// Starts after the word "enum", and reads "op", "op { ... }" or "{ ... }". The type is
// type_undeclared for a tag that nothing defines. `tag` is NULL if there is none.
int c_parse_enum(struct c_cursor *cursor, struct c_scope *scope, bool is_in_typedef,
		 const struct type **type, const struct c_token **tag);

// "enum op", to free.
char *c_enum_name(const struct c_token *tag);
