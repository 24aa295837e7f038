// Where a probe site keeps one argument, in a form that is the same for every architecture.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum operand_kind {
	OPERAND_UNREADABLE,
	OPERAND_VALUE,	// the argument is the sum below
	OPERAND_MEMORY, // the argument is in memory, at the sum below
};

// A register is the index of its 64-bit word in the kernel's pt_regs.
enum { REGISTER_NONE = -1 };

enum thread_base { THREAD_BASE_NONE, THREAD_BASE_FS, THREAD_BASE_GS_32 };

struct operand_register {
	int8_t number;
	uint8_t size;	    // how many bytes count, from first_byte up; the rest is zeroed
	uint8_t first_byte; // 1 for %ah
	bool is_signed;	    // extend with the sign instead, as arm64's sxtw does
};

// sum = base + (index << scale_shift) + displacement [+ load bias], wrapped to address_size if it
// is an address, [+ thread base]
struct operand {
	const char *text;	    // as the note has it, with its size
	const char *why_unreadable; // a phrase: "it is in a vector register"
	enum operand_kind kind;
	uint8_t size; // 1, 2, 4 or 8, even when unreadable
	bool is_signed, is_float;
	struct operand_register base, index;
	uint8_t scale_shift, address_size;
	bool adds_load_bias; // the displacement holds a link-time address of this file
	// The note may give the size of an array although the sum is the array's address. See
	// operand_as_address.
	bool may_be_array;
	enum thread_base thread_base;
	int64_t displacement;
};

static inline bool operand_is_constant(const struct operand *operand)
{
	return operand->kind == OPERAND_VALUE && operand->base.number == REGISTER_NONE &&
	       !operand->adds_load_bias;
}

// Returns the operand as it must be read if its argument is declared as a pointer.
struct operand operand_as_address(struct operand operand);
