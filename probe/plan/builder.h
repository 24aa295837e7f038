// Writes the steps for one site: those that fetch its arguments, and what expressions build on.
#pragma once

#include "bpf/step.h"
#include "source/site.h"

typedef VEC(struct step) step_list;

// Texts and globs that steps refer to, shared by all sites.
struct constants {
	uint8_t bytes[CONSTANTS_SIZE];
	size_t size;
};

struct builder {
	const struct site *site;
	step_list *steps;
	struct constants *constants;
	uint32_t string_max;
	int error; // once a limit of the step machine is passed; the steps are then of no use
};

// A number or a pointer in a register, where it is always widened to 64 bits by its own type.
struct value {
	const struct type *type;
	uint8_t reg;
};

// A step that computes `a op immediate` into the register `reg`.
static inline struct step step_on(enum step_op op, uint8_t reg, uint8_t a, uint64_t immediate)
{
	return (struct step){
		.op = op, .result = reg, .a = a, .b = REGISTER_ZERO, .immediate = immediate
	};
}

static inline struct step step_copy(uint8_t reg, uint8_t from)
{
	return step_on(OP_SUM, reg, from, 0);
}

struct step *builder_add(struct builder *builder, struct step step);
// Adds a step whose result is of the given type.
struct value builder_compute(struct builder *builder, const struct type *type, struct step step);
// The offset of these bytes among the constants, or -ENOSPC.
int builder_constant(struct builder *builder, const void *bytes, size_t size);

// The rest may use the register `reg` and those above it. A result is in `reg`, unless it is in
// some register already, such as one of the CPU's.
uint8_t builder_number(struct builder *builder, uint64_t number, uint8_t reg);
// How many bytes the code units take that the register `count` counts, in this enum read_mode.
uint8_t builder_bytes_in(struct builder *builder, uint8_t count, uint16_t mode, uint8_t reg);
struct value builder_convert(struct builder *builder, struct value value, const struct type *type,
			     uint8_t reg);
// The bits that the site passes, whatever they are declared to be.
struct value builder_operand(struct builder *builder, const struct operand *operand, uint8_t reg);
// An argument that is a number or a pointer.
struct value builder_argument(struct builder *builder, size_t index, uint8_t reg);

// These return a step that would append a text to the record, and leave it to the caller to add.
// This one reads as many bytes as the register `size` says, from the address in another.
struct step builder_read(const struct builder *builder, uint8_t address, uint8_t size,
			 uint16_t mode, uint8_t reg);
// For an argument that is an array or counted text. It adds the steps that must come first.
struct step builder_text_argument(struct builder *builder, size_t index, uint8_t reg);

// The enum read_mode that decodes text of this character type.
uint16_t read_mode_of(const struct type *character);
