// One place that can be hit, a USDT site or a tracepoint, with its arguments named and typed.
#pragma once

#include "bpf/record.h"
#include "query/signature.h"

enum argument_shape {
	SHAPE_SCALAR,
	SHAPE_CHAR_ARRAY, // the operand is its address
	SHAPE_BYTE_ARRAY,
	// The operand is a tracepoint's __data_loc word: a length, and an offset in its record.
	SHAPE_LOCATED_STRING,
	SHAPE_LOCATED_BYTES,
};

struct argument {
	struct parameter parameter; // PARAMETER_UNKNOWN if undeclared; its name may be NULL
	struct operand operand;
	enum argument_shape shape;
	uint16_t array_size;
};

struct site {
	const struct source *source;
	const char *provider, *name;
	uint64_t address; // at link time, of the instruction that is armed
	uint8_t pointer_size;
	union {
		struct {
			struct usdt_file *file;
			const struct usdt_site *note;
		} usdt;
		int tracepoint_id; // as perf_event_open takes it
	};
	size_t argument_count;
	struct argument arguments[FIELDS_MAX];
};

// The arguments as a signature, to free. Undeclared ones get the note's type and their number.
char *site_declarations(const struct site *site);
