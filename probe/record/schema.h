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
	// These have parts; see parts.h.
	FIELD_STRUCT,
	FIELD_ARRAY,
	FIELD_SOCKADDR, // see socket_address.h
	FIELD_SYMBOL,	// an address and a pid
	// These take no room in the record.
	FIELD_PROBE, // the site's label
	FIELD_SPAN_NAME,
	FIELD_ELSEWHERE, // another section of the record has it
};

static inline bool field_is_in_schema(enum field_kind kind)
{
	return kind >= FIELD_PROBE;
}

static inline bool field_has_parts(enum field_kind kind)
{
	return kind >= FIELD_STRUCT && kind <= FIELD_SYMBOL;
}

// How many parts a field has at most, at all depths. They take no more bytes than this, or than
// --string-max if that is more.
enum { FIELD_PARTS_MAX = 128, FIELD_PARTS_ROOM = 4096 };

struct field {
	char *name;			       // NULL for a part of anything but a struct
	const struct enumeration *enumeration; // names the values of a FIELD_INTEGER; or NULL
	enum field_kind kind;
	bool is_signed;
	bool is_formatted; // as by hex() or errno(): it has no quotes in text, but is a string in
			   // JSON
	bool is_cut;	   // it stands for more parts than it has
	bool is_after_pairing;	   // in the section of an END, such fields follow all others
	uint16_t guess;		   // of a FIELD_GUESS, its index in control.guess_types
	VEC(struct field) members; // its parts
};

struct sink;

void field_free(struct field *field);
// Whether JSON gives it, or any of its parts, as a number that may have a name too.
bool field_has_names(const struct field *field);
// Appends what tells this kind of field from others, which is all but its own name.
void field_describe(struct sink *text, const struct field *field);

// Sites share one if they answer the same question, and have the same label and fields.
struct schema {
	uint32_t id;
	uint8_t question;
	char *provider, *name, *label; // the label is provider:name
	char *span;		       // the name of the span whose START or END this is; or NULL
	VEC(struct field) fields;
	uint32_t stem; // a START pairs only with an END of the same; see query/stem.h
	// For `record`, what the recording says of the site, as a message; else NULL.
	char *site;
	size_t site_size, thread_size; // the second is that of its struct record_thread
	bool has_only_numbers;	       // each value of the site is one number of the record
	// Where several recordings are merged: which one the site is in, and its host or NULL.
	uint16_t recording;
	char *host;
	// What follows the fields; see bpf/record.h.
	bool is_end; // the START follows, and its schema says the rest
	bool has_stack, has_outer, has_value, has_key;
	bool fields_are_arguments; // and not the question's own
	uint8_t extra_count;
	uint8_t signed_values; // a bit for the value, and one for each further sum
};

// A record has 16 bits for its schema.
enum { SCHEMAS_MAX = STEPS_MAX / 2 };
