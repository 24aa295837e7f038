// A tuple's values, as text and as JSON.
#pragma once

#include "common/sink.h"
#include "output/wholes.h"
#include "query/question.h"
#include "record/hit.h"

static inline size_t datum_room(const struct datum *datum)
{
	if (field_has_parts(datum->kind))
		return whole_room(datum);
	return TEXT_ESCAPED_MAX(datum->enumeration ? datum->enumeration->text_max : datum->length) +
	       TEXT_NUMBER_MAX;
}

// Both need datum_room. A string in text is quoted if the style is ESCAPE_QUOTED. Text shows
// the name of an enum's value, and JSON its number. A formatted value is a string only in JSON.
char *datum_text(char *out, const struct datum *datum, enum escape style);
char *datum_json(char *out, const struct datum *datum);

static inline void sink_datum(struct sink *sink, const struct datum *datum, enum escape style)
{
	sink->cursor = datum_text(sink_reserve(sink, datum_room(datum)), datum, style);
}

// ,"names":{"op":"OP_PUT"} if any value has a name. `member` stands in place of "names".
void json_names(struct sink *sink, const struct tuple *tuple, const char *member);
// ,"truncated":[...] if any string was cut, likewise.
void json_hit_truncated(struct sink *sink, const struct tuple *tuple, const char *member);
// "name":value,... and then "stack":[...] if there is one.
void json_members(struct sink *sink, const struct tuple *tuple);
// What json_members could not say: "names", "truncated", and for a key the "raw" and "hex" that
// tell it from others that read the same.
void json_truncated(struct sink *sink, const struct tuple *tuple);
void json_stack(struct sink *sink, const struct stack *stack);
// An indented line for each frame.
void text_stack(struct sink *sink, const struct stack *stack);
void text_stack_indented(struct sink *sink, const struct stack *stack, const char *indent);
// A suffix that keeps apart keys that were cut to the same text; nothing if none was cut.
void text_mark_cut(struct sink *sink, const struct tuple *key);
// ,"question":"NAME" if it has one.
void json_question(struct sink *sink, const struct question *question);
void sink_i128(struct sink *sink, __int128 value);
