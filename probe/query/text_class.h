// Classes that hold a text, such as std::string and Rust's &str.
#pragma once

#include "query/members.h"

struct text_class {
	const struct type *character;
	uint64_t pointer_offset, length_offset; // in bytes; both are as large as a pointer
	// As in libc++'s string: unless the lowest bit of the first byte is set, the other bits are
	// the length, and the text lies in the object from its second character on.
	bool has_short_form;
};

// Returns whether the type is such a class.
bool text_class_of(const struct type *type, uint8_t pointer_size, struct text_class *text);
