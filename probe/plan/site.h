// How to read the records of one site.
#pragma once

#include "bpf/step.h"
#include "common/memory.h"

#include <stdint.h>

enum field_kind {
	FIELD_INTEGER,
	FIELD_POINTER,
	FIELD_FLOAT,
	FIELD_DOUBLE,
	FIELD_GUESS, // a number, then a text that is known if the number points to one
	FIELD_STRING,
	FIELD_BYTES,
	FIELD_PROBE, // the site's label; takes no room in the record
};

struct field {
	char *name;
	enum field_kind kind;
	bool is_signed;
};

struct site {
	uint32_t id;
	char *provider, *name, *label; // the label is provider:name
	VEC(struct field) fields;
	bool result_is_signed;
};
