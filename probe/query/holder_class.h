// Classes that stand for what they hold, such as std::unique_ptr and std::vector.
#pragma once

#include "query/members.h"

struct holder_class {
	struct member content; // a pointer, an array or a number
	struct member end;     // points past a vector's last element; without a type for the others
};

// Returns whether the type is such a class.
bool holder_class_of(const struct type *type, uint8_t pointer_size, struct holder_class *holder);
