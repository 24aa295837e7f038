// Every instruction is four aligned bytes, and a few fixed bits give its class. So there is nothing
// for a disassembler to find, and one that is old would not know the newer ways to return.
#include "code/instruction.h"

#include <endian.h>
#include <string.h>

// The words of pt_regs. In most instructions, register 31 is zero and not the stack pointer.
enum { LINK = 30, SP = 31, PSTATE = 33 };
enum { INSTRUCTION_SIZE = 4, NOP = 0, PACIAZ = 24, AUTIBSP = 31, BTI = 32, BTI_JC = 38 };

static uint32_t field(uint32_t word, int first, int count)
{
	return word >> first & ((1U << count) - 1);
}

static int64_t signed_field(uint32_t word, int first, int count)
{
	return (int64_t)field(word, first, count) -
	       ((int64_t)field(word, first + count - 1, 1) << count);
}

static uint64_t written_unless_zero(uint32_t number)
{
	return number == SP ? 0 : REGISTER_BIT(number);
}

static struct condition condition_of(uint32_t code)
{
	struct condition condition = { WHEN_BITS, PSTATE, 8, 4, { 28, 29, 30, 31 }, 0 };

	for (unsigned flags = 0; flags < 16; flags++) {
		bool v = flags & 1, c = flags & 2, z = flags & 4, n = flags & 8;
		const bool tests[] = { z, c, n, v, c && !z, n == v, n == v && !z, true };

		condition.table |= (uint32_t)(code == 15 || (tests[code >> 1] ^ (code & 1)))
				   << flags;
	}
	return condition;
}

static bool decode_direct_branch(struct instruction *instruction, uint32_t word)
{
	uint8_t reg = field(word, 0, 5), is_negated = field(word, 24, 1);
	int64_t distance = signed_field(word, 5, 19);

	if ((word & 0x7c000000) == 0x14000000) { // b, bl
		distance = signed_field(word, 0, 26);
	} else if (word >> 24 == 0x54) { // b.cond
		instruction->condition = condition_of(field(word, 0, 4));
	} else if ((word & 0x7e000000) == 0x34000000) { // cbz, cbnz
		instruction->condition =
			(struct condition){ .kind = is_negated ? WHEN_NOT_ZERO : WHEN_ZERO,
					    .reg = reg,
					    .size = word >> 31 ? 8 : 4 };
	} else if ((word & 0x7e000000) == 0x36000000) { // tbz, tbnz
		instruction->condition = (struct condition){
			WHEN_BITS,	reg, 8, 1, { (word >> 31) << 5 | field(word, 19, 5) },
			1 << is_negated
		};
		distance = signed_field(word, 5, 14);
	} else {
		return false;
	}
	instruction->flow = word >> 26 == 0x25 ? FLOW_CALL : FLOW_JUMP;
	instruction->target = instruction->address + distance * INSTRUCTION_SIZE;
	// The kernel does not know bc.cond.
	instruction->can_be_armed = instruction->is_emulated =
		(word & 0xff000010) != 0x54000010 && instruction->condition.reg != SP;
	return true;
}

static void decode_branch_or_system(struct instruction *instruction, uint32_t word)
{
	uint32_t hint = field(word, 5, 7), kind = field(word, 21, 2);

	instruction->written = instruction->stores = 0;
	if (decode_direct_branch(instruction, word))
		return;
	if ((word & 0xfe800000) == 0xd6000000) { // br, blr, ret
		instruction->flow = kind == 2 ? FLOW_RETURN : kind ? FLOW_CALL : FLOW_JUMP;
		instruction->is_indirect = kind != 2;
		instruction->pointer = word_operand(OPERAND_VALUE, (int)field(word, 5, 5), 0);
		// The kernel refuses the forms that authenticate their pointer.
		instruction->can_be_armed = instruction->is_emulated =
			(word & 0x011ffc1f) == 0x001f0000;
	} else if ((word & 0xfffff01f) == 0xd503201f) {
		// Signing the return address changes only its upper bits, which nothing here reads.
		instruction->is_padding = hint == NOP;
		instruction->can_be_armed = hint == NOP || (hint >= PACIAZ && hint <= AUTIBSP) ||
					    (hint >= BTI && hint <= BTI_JC && !(hint & 1));
	} else if ((word & 0xffa0001f) == 0xd4200000 ||
		   (word & 0xffe0001f) == 0xd4400000) { // brk, hlt
		instruction->flow = FLOW_STOP;
	} else {
		instruction->written = word >> 20 == 0xd53
					       ? written_unless_zero(field(word, 0, 5)) // mrs
					       : ALL_REGISTERS;
	}
}

static void decode_immediate(struct instruction *instruction, uint32_t word)
{
	uint32_t to = field(word, 0, 5), from = field(word, 5, 5);
	int32_t amount = (int32_t)(field(word, 10, 12) << 12 * field(word, 22, 1));
	bool is_addition = (word & 0x1f800000) == 0x11000000, sets_flags = field(word, 29, 1);
	bool is_logical = (word & 0x1f800000) == 0x12000000;

	instruction->written =
		(is_addition && !sets_flags) || (is_logical && field(word, 29, 2) != 3)
			? REGISTER_BIT(to)
			: written_unless_zero(to);
	if ((word & 0x1f000000) == 0x10000000) { // adr, adrp
		int64_t distance = signed_field(word, 5, 19) * 4 + field(word, 29, 2);

		instruction->is_emulated = true;
		instruction->gives = word >> 31 ? GIVES_PAGE : GIVES_ADDRESS;
		instruction->given = word >> 31
					     ? (instruction->address & ~0xfffULL) + distance * 4096
					     : instruction->address + distance;
	} else if (is_addition && !sets_flags && to == SP && from == SP) {
		instruction->written = 0;
		instruction->stack_growth = field(word, 30, 1) ? amount : -amount;
	} else if (word >> 22 == 0x244) { // add
		instruction->gives = GIVES_OFFSET;
		instruction->given = amount;
		instruction->page_register = from;
	}
}

// Exclusive, atomic and other rare forms are left as unknown.
static void decode_load_or_store(struct instruction *instruction, uint32_t word)
{
	bool is_vector = field(word, 26, 1), is_pair = (word & 0x3a000000) == 0x28000000;
	bool is_scaled = (word & 0x3b000000) == 0x39000000;
	bool is_unscaled = (word & 0x3b200000) == 0x38000000;
	bool is_indexed = (word & 0x3b200c00) == 0x38200800;
	bool is_load = field(word, 22, is_pair || is_vector ? 1 : 2);
	uint32_t base = field(word, 5, 5), size = field(word, 30, 2);
	uint32_t mode = is_pair ? field(word, 23, 2) : is_unscaled ? field(word, 10, 2) : 0;
	int32_t offset;

	if ((word & 0x3b000000) == 0x18000000) {
		instruction->gives = LOADS_LITERAL;
		instruction->given = instruction->address + signed_field(word, 5, 19) * 4;
		instruction->written = is_vector ? 0 : written_unless_zero(field(word, 0, 5));
		instruction->stores = STORES_NOTHING;
	}
	if (!is_pair && !is_scaled && !is_unscaled && !is_indexed)
		return;
	if (is_pair)
		offset = (int32_t)signed_field(word, 15, 7) * (4 << (is_vector ? size : size / 2));
	else if (is_scaled)
		offset = (int32_t)field(word, 10, 12)
			 << (is_vector && field(word, 23, 1) ? 4 : size);
	else
		offset = (int32_t)signed_field(word, 12, 9);
	instruction->can_be_armed = true;
	instruction->read_through = REGISTER_BIT(base);
	instruction->written = 0;
	if (is_load && !is_vector)
		instruction->written = written_unless_zero(field(word, 0, 5)) |
				       (is_pair ? written_unless_zero(field(word, 10, 5)) : 0);
	instruction->stores = is_load			  ? STORES_NOTHING
			      : base == SP && !is_indexed ? STORES_ON_STACK
							  : STORES_ANYWHERE;
	// Modes 1 and 3 add the offset to the base, after the access or before it.
	instruction->store_offset = mode == 3 ? 0 : mode == 1 ? -offset : offset;
	if (mode & 1 && base == SP)
		instruction->stack_growth = -offset;
	else if (mode & 1)
		instruction->written |= REGISTER_BIT(base);
}

static bool decode(struct instruction *instruction, const uint8_t *bytes, size_t size,
		   uint64_t address)
{
	uint32_t word;

	if (size < sizeof word || address % sizeof word)
		return false;
	memcpy(&word, bytes, sizeof word);
	word = le32toh(word);
	*instruction = (struct instruction){ .address = address,
					     .size = sizeof word,
					     .written = ALL_REGISTERS,
					     .stores = STORES_ANYWHERE };
	if (!(word >> 16)) { // udf
		instruction->flow = FLOW_STOP;
		instruction->is_padding = true;
	} else if ((word & 0x1c000000) == 0x14000000) {
		decode_branch_or_system(instruction, word);
	} else if ((word & 0x0a000000) == 0x08000000) {
		decode_load_or_store(instruction, word);
	} else if ((word & 0x1c000000) == 0x10000000 || (word & 0x0a000000) == 0x0a000000) {
		bool is_extending_sum = (word & 0x3f200000) == 0x0b200000;
		bool is_vector = (word & 0x0e000000) == 0x0e000000;
		// Of the vector instructions, only conversions and moves reach a general register.
		bool stays_in_vectors = is_vector && (word & 0x5f20fc00) != 0x1e200000 &&
					(word & 0x5f200000) != 0x1e000000 &&
					(word & 0x9fe08400) != 0x0e000400;

		instruction->can_be_armed = true;
		instruction->stores = STORES_NOTHING;
		instruction->is_sum = word >> 24 == 0x8b;
		instruction->written = stays_in_vectors	  ? 0
				       : is_extending_sum ? REGISTER_BIT(field(word, 0, 5))
							  : written_unless_zero(field(word, 0, 5));
		if ((word & 0x1c000000) == 0x10000000)
			decode_immediate(instruction, word);
	}
	return true;
}

static int prepare(void)
{
	return 0;
}

const struct instruction_set instruction_set_arm64 = {
	.prepare = prepare,
	.decode = decode,
	.stack_register = SP,
	.dwarf_stack_register = SP,
	.link_register = LINK,
	.goroutine_register = 28,
	.argument_registers = (const int8_t[]){ 0, 1, 2, 3, 4, 5, 6, 7, REGISTER_NONE },
	.go_argument_registers = (const int8_t[]){ 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14,
						   15, REGISTER_NONE },
	.result_registers = { 0, 1 },
};
