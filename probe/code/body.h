// Follows a function's instructions from its entry, to find where they start and how it ends.
//
// Bytes count as an instruction if a path from the entry reaches them. Jump tables and exceptions
// lead to more. So in a function that has those, the bytes in between count too, provided that a
// compiler seems to have made it, that it reads no data from itself, and that they decode as
// plausible instructions which fit exactly.
#pragma once

#include "code/code.h"

enum mark {
	MARK_START = 1,
	MARK_INSIDE = 2, // of an instruction or a literal; a jump may lead there all the same
	MARK_TARGET = 4, // of a jump
};

struct body_part {
	struct extent extent; // its marks are the body's own, an enum mark for each byte
	unsigned distance;    // how many jumps it takes to get here from the function itself
	bool has_hidden_targets, has_calls, is_swept;
	bool has_table_outside, has_data_inside;
};

enum exit_kind {
	EXIT_RETURN,
	EXIT_JUMP,    // to another file, past the code that is followed, or back to the entry
	EXIT_POINTER, // a jump through a pointer, which may also stay within the part
};

struct body_exit {
	enum exit_kind kind;
	size_t part;
	struct instruction instruction;
};

struct body {
	VEC(struct body_part) parts; // the function itself is the first
	VEC(struct body_exit) exits;
	VEC(struct instruction) loops; // its own jumps back to its entry
	uint64_t unknown_address;      // of bytes that may be code but are not understood; or 0
};

typedef VEC(uint64_t) address_list;

// Reads the function alone, so that its exits are not complete.
void body_read(struct body *body, const struct code *code, uint64_t entry);
// Also reads the code that it jumps to, and its `cold_parts`.
void body_read_with_tails(struct body *body, const struct code *code, uint64_t entry,
			  const address_list *cold_parts);
void body_free(struct body *body);

// The enum marks of a byte; 0 outside the body.
uint8_t body_marks(const struct body *body, uint64_t address);
// The same by the body of whatever function has the byte. It is for an address that debug data or a
// branch points to, and takes all gaps for code if the unwind table has the function.
uint8_t code_marks(struct code *code, uint64_t address);

// A breakpoint within another instruction would change that.
static inline bool starts_instruction(uint8_t marks)
{
	return (marks & (MARK_START | MARK_INSIDE)) == MARK_START;
}
