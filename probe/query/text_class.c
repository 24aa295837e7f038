#include "query/text_class.h"

#include <fnmatch.h>
#include <string.h>

// The pointer is the first one within its member, as libraries wrap it in ways that often change.
static const struct known_class {
	const char *name;   // a glob
	const char *within; // the member that has the other two, or NULL
	const char *pointer, *length;
} known_classes[] = {
	{ "std::string", NULL, "_M_dataplus", "_M_string_length" },
	{ "std::*basic_string<*>", NULL, "_M_dataplus", "_M_string_length" },
	{ "std::string_view", NULL, "_M_str", "_M_len" },
	{ "std::basic_string_view<*>", NULL, "_M_str", "_M_len" },
	{ "std::*basic_string_view<*>", NULL, "__data_", "__size_" },
	{ "std::*basic_string_view<*>", NULL, "__data", "__size" },
	{ "&str", NULL, "data_ptr", "length" },
	{ "&mut str", NULL, "data_ptr", "length" },
	{ "alloc::boxed::Box<str[,>]*", NULL, "data_ptr", "length" },
	{ "alloc::string::String", "vec", "buf", "len" },
	{ "string", NULL, "str", "len" }, // Go
};

static bool fits(const struct known_class *known, const struct type *type, uint8_t pointer_size,
		 struct text_class *text)
{
	struct member pointer = { .type = type }, length;

	if (known->within && !member_descend(&pointer, pointer_size, known->within))
		return false;
	length = pointer;
	if (!member_descend(&length, pointer_size, known->length) ||
	    !member_descend(&pointer, pointer_size, known->pointer))
		return false;
	for (int depth = 0; depth < TYPE_DEPTH_MAX && member_descend(&pointer, pointer_size, NULL);)
		depth++;
	if (pointer.type->kind != TYPE_POINTER || !type_is_integer(length.type) ||
	    type_size(length.type, pointer_size) != pointer_size)
		return false;
	*text = (struct text_class){ .character = pointer.type->target->kind == TYPE_CHARACTER
							  ? pointer.type->target
							  : &type_char,
				     .pointer_offset = pointer.bit_offset / 8,
				     .length_offset = length.bit_offset / 8 };
	return pointer.type->target->kind == TYPE_CHARACTER ||
	       type_is_one_byte(pointer.type->target);
}

bool text_class_of(const struct type *type, uint8_t pointer_size, struct text_class *text)
{
	const char *name = type->kind == TYPE_STRUCT ? composite_of(type)->name : NULL;

	if (!name)
		return false;
	// Its members are often renamed, but version 1 of libc++'s ABI fixes their places.
	if (!fnmatch("std::__1::basic_string<char,*>", name, 0) && !strstr(name, ">::")) {
		*text = (struct text_class){ &type_char, 2ULL * pointer_size, pointer_size, true };
		return true;
	}
	for (size_t i = 0; i < LENGTH(known_classes); i++)
		if (!fnmatch(known_classes[i].name, name, 0) &&
		    fits(&known_classes[i], type, pointer_size, text))
			return true;
	return false;
}
