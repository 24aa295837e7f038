// Lays out a declared struct as gcc and clang do on Linux, and a class by the Itanium C++ ABI. A
// program with 4-byte pointers is for i386, and any other is for this machine.
#pragma once

#include "query/c_attribute.h"
#include "query/composite.h"

struct c_extent {
	uint64_t size;
	uint32_t alignment; // as a member
};

struct c_member {
	struct c_declaration declaration;
	struct c_attributes attributes;
	const struct c_token *start; // for messages
	bool is_bit_field;
	uint64_t width;
};

struct c_body {
	const struct c_token *tag, *close; // its name, or NULL; and its closing brace
	VEC(struct c_member) bases, members;
	struct c_attributes attributes;
	uint8_t packing; // by #pragma pack, or 0
	bool is_union;
	bool is_cxx;	 // it has something that C lacks
	bool is_private; // the members that come next are not public
	bool has_virtual_function;
	enum tail_padding tail_padding; // but for that of its members' types
};

// Returns whether the type's size is known.
bool c_can_measure(const struct c_declaration *declaration, uint8_t pointer_size,
		   struct c_extent *extent);
// The same, but it reports what is missing.
int c_measure(const struct c_cursor *cursor, const struct c_declaration *declaration,
	      uint8_t pointer_size, struct c_extent *extent);
int c_lay_out(const char *file, const struct c_body *body, uint8_t pointer_size,
	      struct layout *layout);
