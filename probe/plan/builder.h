// Writes the steps for one site: those that fetch its arguments, and what expressions build on.
#pragma once

#include "bpf/step.h"
#include "query/expression.h"
#include "source/site.h"

typedef VEC(struct step) step_list;

// Texts and globs that steps refer to, shared by all sites.
struct constants {
	uint8_t bytes[CONSTANTS_SIZE];
	size_t size;
};

struct builder {
	const struct site *site;
	const char *label; // provider:name
	step_list *steps;
	struct constants *constants;
	uint32_t string_max;
	uint8_t text_flags;	   // STEP_KEY while a key is being built
	const struct node *absent; // the last name that this site does not have
};

enum value_kind {
	VALUE_INTEGER,	  // or a pointer
	VALUE_UNDECLARED, // an integer that might be a pointer to text
	VALUE_FLOAT,
	VALUE_STRING, // in the record, as are bytes
	VALUE_BYTES,
	VALUE_ABSENT, // an argument that this site lacks; unknown, and fits anywhere
};

// Integers are always held widened to 64 bits by their own type.
struct value {
	enum value_kind kind;
	struct type type;
	uint8_t place; // its register
};

// Each function leaves its result in the register `place` or in a CPU register, and may use those
// above `place`.
struct step *builder_add(struct builder *builder, struct step step);
// Adds a step whose result is of the given type.
struct value builder_compute(struct builder *builder, struct type type, struct step step);
// Adds a step that appends a text to the record.
struct value builder_text(struct builder *builder, enum value_kind kind, struct step step);
// The same for one whose length in bytes is in the register `size`.
struct value builder_read(struct builder *builder, enum value_kind kind, struct step step,
			  uint8_t size);
// A register that holds the number.
uint8_t builder_number(struct builder *builder, uint64_t number, uint8_t place);
// A register that holds how many bytes `count` code units take, in a step's enum read_mode.
uint8_t builder_bytes_in(struct builder *builder, uint8_t count, uint16_t mode, uint8_t place);
struct value builder_convert(struct builder *builder, struct value value, struct type type,
			     uint8_t place);
// The bits that the site passes, whatever they are declared to be.
struct value builder_operand(struct builder *builder, const struct operand *operand, uint8_t place);
struct value builder_argument(struct builder *builder, size_t index, uint8_t place);
// The offset of these bytes among the constants, or -1 if they do not fit.
int builder_constant(struct builder *builder, const void *bytes, size_t size);

uint8_t builder_size_of(const struct builder *builder, struct type type);
