// What the declarations of a file have defined so far, and which of it a name means at each place.
#pragma once

#include "query/c_tokens.h"
#include "query/name_index.h"

struct c_scope {
	struct c_typedef *typedefs;
	struct c_tag *tags;
	type_pool *types; // receives new nodes, which outlive the scope
	struct name_index *names;
	struct name_index qualified; // the file's own, by names such as "::app::Cart"
	char prefix[512]; // the namespaces and classes that are open, as in "app::Cart::"
	int depth;	  // of those, and of other things that nest
	int struct_depth;
	bool has_type;
	bool has_used_64_bit_size;			// a sizeof was not that of i386
	bool has_skipped_enumerator, has_flawed_struct; // each is said only once
};

// Adds one to the depth, or reports that there are too many.
int c_scope_descend(struct c_cursor *cursor, struct c_scope *scope);
// Opens a namespace or a class, whose name is the words among these tokens. `outer` is for
// c_scope_leave.
int c_scope_enter(struct c_cursor *cursor, struct c_scope *scope, const struct c_token *name,
		  const struct c_token *end, size_t *outer);
void c_scope_leave(struct c_scope *scope, size_t outer);

// These give a name its meaning in the innermost namespace or class.
void c_scope_declare_type(struct c_scope *scope, const char *keyword, const struct c_token *name,
			  const struct type *type);
void c_scope_declare_constant(struct c_scope *scope, const struct c_token *name, uint64_t value,
			      const struct type *type);
// Also makes the type known to other files and to expressions, with and without the scope's prefix.
// `keyword` is like "struct ", or empty.
void c_scope_publish(struct c_scope *scope, const char *keyword, const struct c_token *name,
		     const struct type *type);

// These look from the innermost namespace or class outward, as C++ does, and return NULL if the
// file has no such name there. An empty keyword finds any type.
const struct type *c_scope_find_type(const struct c_scope *scope, const char *keyword,
				     const char *name);
const struct enumerator *c_scope_find_constant(const struct c_scope *scope, const char *name);
