// The two encodings within a recording's blocks: varints, and messages of numbered fields. Both are
// those of Protocol Buffers. A reader passes over a field that it does not know.
#pragma once

#include "common/sink.h"

enum { VARINT_MAX = 10 };

static inline char *wire_put_varint(char *out, uint64_t value)
{
	for (; __builtin_expect(value >= 0x80, false); value >>= 7)
		*out++ = (char)(value | 0x80);
	*out++ = (char)value;
	return out;
}

// Small differences of either sign take few bytes.
static inline char *wire_put_difference(char *out, uint64_t value, uint64_t before)
{
	uint64_t difference = value - before;

	return wire_put_varint(out, difference << 1 ^ -(difference >> 63));
}

// These append a field to a memory sink. A number that is 0 and a NULL string are left out.
void wire_add_number(struct sink *message, unsigned field, uint64_t value);
void wire_add_bytes(struct sink *message, unsigned field, const void *bytes, size_t size);
void wire_add_string(struct sink *message, unsigned field, const char *text);
// Closes `inner`.
void wire_add_message(struct sink *message, unsigned field, struct sink *inner);

// Bytes that are being read. A read past their end gives 0, and makes them bad.
struct wire {
	const char *at, *end;
	bool is_bad;
};

uint64_t wire_take_long_varint(struct wire *wire);

static inline uint64_t wire_take_varint(struct wire *wire)
{
	if (wire->at < wire->end && !(*wire->at & 0x80))
		return (uint8_t)*wire->at++;
	return wire_take_long_varint(wire);
}

static inline uint64_t wire_take_difference(struct wire *wire)
{
	uint64_t folded = wire_take_varint(wire);

	return folded >> 1 ^ -(folded & 1);
}

static inline struct wire wire_take_bytes(struct wire *wire, uint64_t size)
{
	const char *start = wire->at;

	if (size > (uint64_t)(wire->end - start))
		wire->is_bad = true;
	else
		wire->at += size;
	return (struct wire){ start, wire->at, wire->is_bad };
}

static inline size_t wire_size(const struct wire *wire)
{
	return wire->end - wire->at;
}

// A field has either a number or bytes. The other is 0 or empty.
struct wire_field {
	uint64_t id, number;
	struct wire bytes;
};

// False at the end of the message, and if it is bad.
bool wire_next_field(struct wire *message, struct wire_field *field);
// Replaces the string by a copy of the field's bytes.
void wire_copy_string(char **string, const struct wire_field *field);
bool wire_field_is(const struct wire_field *field, const char *text);
