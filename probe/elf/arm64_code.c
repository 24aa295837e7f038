// arm64 code reaches a variable in two steps: adrp puts its page in a register, and a later
// instruction adds its offset in that page. A compiler uses such a register for that one variable.
// So any instruction that adds an offset to it, while it holds the value that it has at the site,
// shows the variable's offset.
#include "elf/arm64_code.h"

#include <endian.h>
#include <unistd.h>

enum { INSTRUCTION_SIZE = 4, INSTRUCTIONS_SEARCHED = 32, NOT_SHOWN = -1 };

// Where the register fields of an instruction begin.
enum { DESTINATION = 0, BASE = 5, SECOND_OF_PAIR = 10, STATUS = 16 };

static bool names(uint32_t instruction, int field, int number)
{
	return (int)(instruction >> field & 31) == number;
}

static bool is_hint(uint32_t instruction)
{
	return (instruction & 0xfffff01f) == 0xd503201f;
}

static bool is_conditional_branch(uint32_t instruction)
{
	return instruction >> 24 == 0x54 || (instruction & 0x7c000000) == 0x34000000;
}

static bool is_branch_or_system(uint32_t instruction)
{
	return (instruction & 0x1c000000) == 0x14000000;
}

static bool is_load_or_store(uint32_t instruction)
{
	return (instruction & 0x0a000000) == 0x08000000;
}

static bool has_unsigned_offset(uint32_t instruction)
{
	return (instruction & 0x3b000000) == 0x39000000;
}

static bool is_add_immediate(uint32_t instruction)
{
	return (instruction & 0xffc00000) == 0x91000000;
}

// Whether execution goes on to the next instruction with the register unchanged. In doubt, it is
// false.
static bool goes_on_and_keeps(uint32_t instruction, int number)
{
	if (is_branch_or_system(instruction))
		return is_hint(instruction);
	if (is_load_or_store(instruction) && !has_unsigned_offset(instruction) &&
	    (names(instruction, BASE, number) || names(instruction, SECOND_OF_PAIR, number) ||
	     names(instruction, STATUS, number)))
		return false;
	return !names(instruction, DESTINATION, number);
}

static int offset_shown(uint32_t instruction, int base, int size)
{
	int immediate = (int)(instruction >> 10 & 0xfff), operation = (int)(instruction >> 22 & 3);
	bool is_vector = instruction >> 26 & 1;
	int width = is_vector && operation >= 2 ? 16 : 1 << (instruction >> 30);

	if (!names(instruction, BASE, base))
		return NOT_SHOWN;
	if (is_add_immediate(instruction))
		return immediate;
	// A compiler may narrow an access to an upper part of a variable, and its offset is then
	// not the variable's. That is ruled out if the offset is 8-aligned, or for a store of the
	// full size.
	if (has_unsigned_offset(instruction) &&
	    (immediate * width % 8 == 0 || (operation == 0 && width == size)))
		return immediate * width;
	return NOT_SHOWN;
}

static bool read_instruction(const struct image *image, uint64_t address, uint32_t *instruction)
{
	const GElf_Phdr *segment = image_segment_at(image, address, INSTRUCTION_SIZE, PF_X);

	if (!segment || pread(image->fd, instruction, INSTRUCTION_SIZE,
			      (off_t)segment_offset(segment, address)) != INSTRUCTION_SIZE)
		return false;
	*instruction = le32toh(*instruction);
	return true;
}

int arm64_offset_in_page(const struct image *image, uint64_t site, int base, int size)
{
	int offset = NOT_SHOWN;
	uint32_t instruction;

	for (uint64_t n = 1; n <= INSTRUCTIONS_SEARCHED && offset == NOT_SHOWN; n++) {
		if (!read_instruction(image, site - n * INSTRUCTION_SIZE, &instruction) ||
		    !(is_conditional_branch(instruction) || goes_on_and_keeps(instruction, base)))
			break;
		offset = offset_shown(instruction, base, size);
	}
	// The search forward stops at any branch. Code after one may also be reached by another
	// path, on which the register holds another page.
	for (uint64_t n = 1; n <= INSTRUCTIONS_SEARCHED && offset == NOT_SHOWN; n++) {
		if (!read_instruction(image, site + n * INSTRUCTION_SIZE, &instruction))
			break;
		offset = offset_shown(instruction, base, size);
		if (!goes_on_and_keeps(instruction, base))
			break;
	}
	return offset;
}
