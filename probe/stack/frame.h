// One frame of a copied stack, and the step from it to its caller.
#pragma once

#include "dwarf/arch.h"

#include <elfutils/libdw.h>
#include <string.h>

struct stack_copy {
	const struct arch *arch;
	const char *bytes;
	uint64_t start, size;
	uint64_t address_mask; // the bits that an address can have
};

struct frame {
	uint64_t registers[COLUMNS_MAX];
	uint64_t lost;	     // a bit for each register whose value was not copied
	bool is_interrupted; // pc is the next instruction to run, and no return address
	bool sp_is_guessed;
};

// How to find one value. Without an expression, the CFA is the column plus the offset, and a
// caller's column is in memory at the CFA plus the offset.
struct recipe {
	Dwarf_Op *expression;
	int32_t offset;
	uint8_t expression_length, column;
};

struct frame_rule {
	struct recipe cfa;
	uint8_t return_column, saved_count;
	bool is_signal, is_outermost, has_expressions;
	struct recipe saved[];
};

enum step { STEP_TAKEN, STEP_AT_END, STEP_FAILED };

// Makes `frame` its own caller. A NULL rule follows the frame pointer.
enum step frame_step(struct frame *frame, const struct frame_rule *rule,
		     const struct stack_copy *copy);

static inline bool frame_read_register(const struct frame *frame, uint64_t column, uint64_t *value)
{
	if (column >= COLUMNS_MAX || frame->lost >> column & 1)
		return false;
	*value = frame->registers[column];
	return true;
}

// Leaves `value` alone if the word was not copied.
static inline bool stack_copy_read(const struct stack_copy *copy, uint64_t address, uint64_t *value)
{
	uint64_t offset = address - copy->start;
	uint32_t narrow;

	if (offset >= copy->size || copy->size - offset < copy->arch->word_size)
		return false;
	if (copy->arch->word_size == sizeof *value) {
		memcpy(value, copy->bytes + offset, sizeof *value);
	} else {
		memcpy(&narrow, copy->bytes + offset, sizeof narrow);
		*value = narrow;
	}
	return true;
}
