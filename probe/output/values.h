// A hit's values, as text and as JSON.
#pragma once

#include "common/sink.h"
#include "output/hit.h"

static inline size_t datum_room(const struct datum *datum)
{
	return TEXT_ESCAPED_MAX(datum->length) + TEXT_NUMBER_MAX;
}

// Both need datum_room. A string in text is quoted if the style is ESCAPE_QUOTED.
char *datum_text(char *out, const struct datum *datum, enum escape style);
char *datum_json(char *out, const struct datum *datum);

// ,"truncated":[...] if any string was cut.
void json_hit_truncated(struct sink *sink, const struct hit *hit);
// "name":value,... and then "stack":[...] if the hit has one.
void json_members(struct sink *sink, const struct hit *hit);
// What json_members could not say: "truncated", and for a key the "raw" and "hex" that tell it from
// others that read the same.
void json_truncated(struct sink *sink, const struct hit *hit);
void json_stack(struct sink *sink, const struct stack *stack);
// A line for each frame, each after a line break.
void text_stack(struct sink *sink, const struct stack *stack);
void sink_i128(struct sink *sink, __int128 value);
