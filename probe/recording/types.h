// The types of recorded values, as messages.
#pragma once

#include "common/index.h"
#include "query/type.h"
#include "recording/wire.h"

// Whether a value of this type can be recorded. A pointer can, whatever it points to.
bool type_can_be_recorded(const struct type *type);
void type_encode(struct sink *message, const struct type *type);

// Owns the types that were read. A zeroed one is empty.
struct recorded_types {
	type_pool pool;
	struct index enumerations; // each is made once, however many values have it
	size_t size;		   // about how many bytes they take
};

// NULL if the message is bad, or has a kind of type that this release does not know.
const struct type *type_decode(struct recorded_types *types, struct wire message);
void recorded_types_free(struct recorded_types *types);
