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
	FIELD_GUESS, // a number, then what it points to; the run decides which one counts
	FIELD_STRING,
	FIELD_BYTES,
	FIELD_PROBE, // the site's label; takes no room in the record
};

struct field {
	char *name;
	enum field_kind kind;
	bool is_signed;
	uint16_t guess; // of a FIELD_GUESS, its place among the verdicts
};

struct site {
	uint32_t id;
	char *provider, *name, *label; // the label is provider:name
	VEC(struct field) fields;
	uint32_t stem;
	bool result_is_signed;
};
