// The attributes of declarations, as far as they change a layout or the meaning of an enum.
#pragma once

#include "query/c_declaration.h"

struct c_attributes {
	bool is_packed, is_atomic, is_flag_enum;
	uint32_t alignment;	       // or 0
	const struct c_token *unknown; // one that changes the layout in another way; or NULL
};

// Passes any that come next, and adds them to `attributes`.
void c_accept_attributes(struct c_cursor *cursor, struct c_scope *scope,
			 struct c_attributes *attributes);
// Adds those between `start` and the cursor, but not those of the type that `declaration` defines.
void c_attributes_since(const struct c_token *start, const struct c_cursor *cursor,
			struct c_scope *scope, const struct c_declaration *declaration,
			struct c_attributes *attributes);
