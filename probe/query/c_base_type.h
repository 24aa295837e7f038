// The C types that need no declaration: keywords, and the names that standard headers define.
// None of these functions reports a mistake, so a parser may use them to look ahead.
#pragma once

#include "query/c_tokens.h"
#include "query/type.h"

// The token after the __attribute__((...)), [[...]] or alignas(...) that starts here; or NULL.
const struct c_token *c_after_attribute(const struct c_token *at);
// Passes a word such as "const", or an __attribute__, if one comes next.
bool c_accept_qualifier(struct c_cursor *cursor);
// Passes "unsigned long int" and the like, in any order, and any qualifiers. Returns whether there
// was a keyword. The type is then NULL if they make none, as in "short long".
bool c_accept_type_keywords(struct c_cursor *cursor, const struct type **type);
// The type of a name such as size_t or u32, or NULL.
const struct type *c_standard_type(const struct c_token *name);

// The type that these words name, such as "const unsigned long" or "u32", or NULL.
const struct type *c_base_type(const char *words, size_t length);
