// What one machine instruction does, as far as placing a breakpoint depends on it.
#pragma once

#include "elf/operand.h"

#include <stddef.h>

enum flow {
	FLOW_NEXT,
	FLOW_CALL,
	FLOW_JUMP, // unless its condition fails
	FLOW_RETURN,
	FLOW_STOP, // it traps
};

enum { CONDITION_BITS_MAX = 5 };

// When a jump is taken. Registers are words of pt_regs, as in an operand.
struct condition {
	enum { WHEN_ALWAYS, WHEN_BITS, WHEN_ZERO, WHEN_NOT_ZERO, WHEN_UNKNOWN } kind;
	uint8_t reg, size;
	// For WHEN_BITS, these bits of the register make a number, which picks a bit of the table.
	uint8_t bit_count, bits[CONDITION_BITS_MAX];
	uint32_t table;
};

// A general register, or the memory at a distance from one.
struct move_end {
	bool is_memory;
	int8_t reg;
	int32_t offset;
};

// Only x86-64 describes these. Any other store has a `to`, but no size.
struct move {
	uint8_t size;
	struct move_end to, from;
};

#define REGISTER_BIT(number) (1ULL << (number))
#define ALL_REGISTERS (~0ULL)

struct instruction {
	uint64_t address;
	uint8_t size;
	enum flow flow;
	bool can_be_armed; // the kernel runs it rightly from under a breakpoint
	bool is_emulated;  // and needs no single step for that
	bool is_padding;
	bool is_implausible; // compilers never write it, so it is likely data

	struct condition condition;
	bool is_indirect, is_switch;
	uint64_t target;	// of a direct jump or call
	struct operand pointer; // gives the target of an indirect one

	uint64_t written; // a bit for each register; ALL_REGISTERS if that is not known
	// What it adds to the stack. It then does not count as writing the stack pointer.
	int32_t stack_growth;
	bool is_sum; // it adds two registers, as is done to an entry of a jump table
	enum { STORES_NOTHING, STORES_ON_STACK, STORES_ANYWHERE } stores;
	int32_t store_offset;  // from the stack pointer that it leaves
	uint64_t read_through; // a bit for each register that makes the address of its memory
			       // operand

	struct move move;

	// An address that it puts in a register. On arm64, one instruction gives the page, and a
	// later one adds the offset to the register `page_register`.
	enum {
		GIVES_NOTHING,
		GIVES_CONSTANT,
		GIVES_ADDRESS,
		GIVES_PAGE,
		GIVES_OFFSET,
		LOADS_LITERAL
	} gives;
	uint64_t given;
	uint8_t page_register;
};

// The address that the instruction completes, or 0. `pages` starts as zeros, and keeps the page
// that each register was last given, plus 1.
static inline uint64_t instruction_address_given(const struct instruction *instruction,
						 uint64_t pages[64])
{
	if (instruction->gives == GIVES_PAGE && instruction->written)
		pages[__builtin_ctzll(instruction->written)] = instruction->given + 1;
	if (instruction->gives == GIVES_OFFSET && pages[instruction->page_register])
		return pages[instruction->page_register] - 1 + instruction->given;
	return instruction->gives == GIVES_ADDRESS ? instruction->given : 0;
}

// What differs between CPUs.
struct instruction_set {
	// Fails, and says why, if the decoder cannot be used.
	int (*prepare)(void);
	// Returns false if no instruction that it knows is in these bytes.
	bool (*decode)(struct instruction *instruction, const uint8_t *bytes, size_t size,
		       uint64_t address);
	uint8_t stack_register;
	uint8_t dwarf_stack_register;
	// A call either pushes its return address, or leaves it in this register.
	int8_t link_register;
	uint8_t goroutine_register;
	// For integers and pointers, in C and in Go. Each ends with REGISTER_NONE.
	const int8_t *argument_registers, *go_argument_registers;
	uint8_t result_registers[2];
};

extern const struct instruction_set instruction_set_x86_64, instruction_set_arm64;

#ifdef __x86_64__
#define INSTRUCTION_SET_NATIVE instruction_set_x86_64
#else
#define INSTRUCTION_SET_NATIVE instruction_set_arm64
#endif

// The bytes that a call adds to the stack.
static inline int32_t pushed_by_call(const struct instruction_set *set)
{
	return set->link_register == REGISTER_NONE ? sizeof(uint64_t) : 0;
}

// A whole 64-bit register plus a displacement, or the word in memory there.
static inline struct operand word_operand(enum operand_kind kind, int base, int64_t displacement)
{
	return (struct operand){ .text = "",
				 .kind = kind,
				 .size = sizeof(uint64_t),
				 .address_size = sizeof(uint64_t),
				 .base = { .number = (int8_t)base, .size = sizeof(uint64_t) },
				 .index = { .number = REGISTER_NONE },
				 .displacement = displacement };
}
