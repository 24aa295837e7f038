// Numbers and untrusted bytes as text. Each writer takes a place to write and returns its new end.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum escape {
	ESCAPE_BARE,   // for a terminal: control bytes and invalid UTF-8 become \n or \xNN
	ESCAPE_QUOTED, // the same between double quotes, so " and \ are escaped too
	ESCAPE_JSON,   // inside a JSON string; an invalid byte becomes the four characters \xNN
	ESCAPE_LABEL,  // inside a Prometheus label value, reading as ESCAPE_QUOTED does once parsed
};

// Writers may scribble past the end that they return, but not past these sizes.
#define TEXT_ESCAPED_MAX(length) (6 * (size_t)(length) + 16)
enum { TEXT_NUMBER_MAX = 32 };

char *text_escape(char *out, const void *bytes, size_t length, enum escape style);
// The length without an incomplete UTF-8 sequence at the end, as a cut leaves one.
size_t text_whole_characters(const void *bytes, size_t length);
// How many columns of a terminal escaped text takes. A character can take none, or two.
size_t text_columns(const char *text, size_t length);
// The same for a string that is yet to be escaped with ESCAPE_BARE.
size_t text_columns_escaped(const char *text);
bool text_is_utf8(const void *bytes, size_t length);
// Whether the first 64 bytes are UTF-8 with no ASCII control but tabs and line breaks.
bool text_starts_printable(const void *bytes, size_t length);

char *text_u64(char *out, uint64_t value);
size_t text_digits(uint64_t value); // how many text_u64 writes
char *text_i64(char *out, int64_t value);
char *text_hex(char *out, uint64_t value); // with 0x
char *text_hex_byte(char *out, uint8_t value);
char *text_seconds(char *out, uint64_t ns);  // 12.000000345
char *text_fraction(char *out, uint32_t ns); // 000000345
char *text_duration(char *out, uint64_t ns); // 1.25ms

#define text_literal(out, literal) ((char *)mempcpy(out, "" literal, sizeof(literal) - 1))
