// All that it takes to read a record. Each record names its schema.
#pragma once

#include "bpf/step.h"
#include "common/memory.h"

#include <stdint.h>

enum field_kind {
	FIELD_INTEGER,
	FIELD_POINTER,
	FIELD_FLOAT,
	FIELD_DOUBLE,
	FIELD_GUESS, // undeclared: a number, then any text that it points to; see guesses.h
	FIELD_STRING,
	FIELD_BYTES,
	FIELD_PROBE, // the site's label; takes no room in the record
};

struct field {
	char *name;
	const struct enumeration *enumeration; // names the values of a FIELD_INTEGER; or NULL
	enum field_kind kind;
	bool is_signed;
	uint16_t guess; // of a FIELD_GUESS, its index in control.guess_types
};

// Sites share one if they answer the same question, and have the same label and fields.
struct schema {
	uint32_t id;
	uint8_t question;
	char *provider, *name, *label; // the label is provider:name
	VEC(struct field) fields;
	uint32_t stem; // a START pairs only with an END of the same; see plan/stem.h
	// What follows the fields; see bpf/record.h.
	bool has_stack, has_value, has_key;
	bool value_is_signed;
};

// A record has 16 bits for its schema.
enum { SCHEMAS_MAX = STEPS_MAX / 2 };
