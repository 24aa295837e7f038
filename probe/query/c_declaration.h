// C types and parameter lists.
#pragma once

#include "query/c_scope.h"
#include "query/signature.h"

void c_scope_free(struct c_scope *scope);

struct c_declaration {
	bool is_typedef; // the caller sets this
	const struct type *type;
	const struct c_token *name;
	const struct c_token *length;	    // the word in "name[length]"
	const struct c_token *unknown_word; // stands where the type should, but names none
	const struct c_token *enum_tag;
	// The tokens of a struct or an enum, whose attributes are not those of the declaration.
	const struct c_token *definition, *definition_end;
	uint32_t alignment;	    // that a typedef gives the type, or 0
	const struct c_token *flaw; // why the type's size is unknown, if nothing else says; or NULL
	bool has_64_bit_size;	    // its size is not right for i386
};

// What stands before the declarators, such as "const struct item".
int c_parse_specifiers(struct c_cursor *cursor, struct c_scope *scope,
		       struct c_declaration *declaration);
// What follows: "*name", "name[8]", "(*name)(int)", or nothing.
int c_parse_declarator(struct c_cursor *cursor, struct c_scope *scope,
		       struct c_declaration *declaration);
// A name such as app::Cart or std::vector<int>.
const struct type *c_parse_cxx_name(struct c_cursor *cursor, struct c_scope *scope);
// Specifiers alone.
int c_parse_plain_type(struct c_cursor *cursor, struct c_scope *scope, const struct type **type);
// Starts after the word "sizeof". The size is that in a 64-bit program.
int c_parse_sizeof(struct c_cursor *cursor, struct c_scope *scope, uint64_t *size);
// The type as it is in memory, where an enum has a size. That is type_undeclared if it is unknown.
const struct type *c_stored_type(const struct type *type);
const struct type *c_pointer_to(struct c_scope *scope, const struct type *target);

// Starts after the word "typedef", and consumes the ';'.
int c_parse_typedef(struct c_cursor *cursor, struct c_scope *scope);
// Starts at the word "using". Passes "using NAME = TYPE" if it understands that, or else the word.
void c_parse_using(struct c_cursor *cursor, struct c_scope *scope);
// Takes note of "static const int NAME = VALUE;" or the like, if that is what starts here.
void c_note_constant(struct c_cursor cursor, struct c_scope *scope);
// Stops at the first token that cannot go on the list. The signature must be freed in any case.
int c_parse_parameters(struct c_cursor *cursor, struct c_scope *scope, struct signature *signature);
