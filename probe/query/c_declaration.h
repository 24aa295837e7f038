// C types and parameter lists.
#pragma once

#include "query/c_tokens.h"
#include "query/signature.h"

// What the declarations so far have defined.
struct c_scope {
	struct c_typedef *typedefs;
	type_pool *types; // receives new nodes, which outlive the scope
	struct enum_index *enums;
	bool has_enum;
	bool has_skipped_enumerator; // which is said only once
};

void c_scope_free(struct c_scope *scope);

// Starts after the word "typedef", and consumes the ';'.
int c_parse_typedef(struct c_cursor *cursor, struct c_scope *scope);
// Stops at the first token that cannot go on the list. The signature must be freed in any case.
int c_parse_parameters(struct c_cursor *cursor, struct c_scope *scope, struct signature *signature);
