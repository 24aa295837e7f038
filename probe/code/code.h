// A file's machine code, and where each function or part of one begins and ends. Addresses are
// those of link time.
#pragma once

#include "code/function_symbols.h"
#include "code/instruction.h"

#include <elfutils/libdw.h>

// A function, or a part that the compiler has split off one.
struct extent {
	struct address_range range;
	bool is_exact;	       // or else it only reaches to the next one
	bool is_unwound;       // the unwind table has it
	bool has_landing_pads; // where an exception enters it
	// See body.h. These are empty until something asks.
	uint8_t *marks;
	bool has_jump_table;
};

typedef VEC(struct extent) extent_list;

struct code {
	const struct image *image;
	const struct instruction_set *set;
	struct address_range span; // from the first section with code to the last
	uint8_t *bytes;
	struct address_range go_code;
	extent_list by_symbol, by_unwind_table; // sorted
	bool may_have_shadow_stack;
	Dwarf_CFI *cfi;
	struct references *references; // see references.h
};

// NULL for a file whose functions cannot be probed.
const struct instruction_set *instruction_set_of(const struct image *image);

// The file must have an instruction set. Whatever this returns, code_close must follow.
int code_open(struct code *code, const struct image *image, const struct function_symbols *symbols);
void code_close(struct code *code);

// Returns false where there is no code, or an instruction that is not known.
bool code_decode(const struct code *code, uint64_t address, struct instruction *instruction);
// The extent that has the address; NULL if no symbol or unwind table covers it.
struct extent *code_extent_at(const struct code *code, uint64_t address);
// The same, or else one that reaches from the address to the next that is known.
struct extent code_extent_from(const struct code *code, uint64_t address);
// Whether the unwind table shows that the function there has anything on the stack. A jump from
// such a place is no tail call.
bool code_has_frame(const struct code *code, uint64_t address);
// The section that has the address, if its name starts so; or else an empty range.
struct address_range code_section_at(const struct code *code, uint64_t address, const char *prefix);

static inline bool range_has(struct address_range range, uint64_t address)
{
	return address - range.start < range.size;
}

static inline bool code_is_go(const struct code *code, uint64_t address)
{
	return range_has(code->go_code, address);
}
