// The members of a struct, the elements of an array, and the like. In a record, each number or text
// among them is a record_text, at any depth.
#pragma once

#include "common/text.h"
#include "record/hit.h"

struct parts {
	const struct field *field; // of the part that parts_next gave last
	const struct field *next, *end;
	const char *at;
};

// For a datum whose field_has_parts.
struct parts parts_of(const struct datum *whole);
// Returns false after the last.
bool parts_next(struct parts *parts, struct datum *part);

// These read a value that starts at `at` in a record, and return where it ends.
const char *datum_take_whole(struct datum *datum, const struct field *field, const char *at);

// It leaves the datum's kind as it is.
static inline const char *datum_take_text(struct datum *datum, const char *at)
{
	struct record_text text;

	// A key's copy of it is not aligned.
	memcpy(&text, at, sizeof text);
	datum->bytes = at + sizeof text;
	datum->length = text.length;
	datum->is_unknown = text.flags & TEXT_UNKNOWN;
	datum->is_cut = text.flags & TEXT_CUT;
	datum->is_doubtful = text.flags & TEXT_DOUBTFUL;
	if (datum->is_cut && datum->kind != FIELD_BYTES)
		datum->length = text_whole_characters(datum->bytes, datum->length);
	return datum->bytes + RECORD_ALIGN(text.length);
}
