// Capstone decodes most instructions. Those with a VEX or EVEX prefix, and a few other groups that
// CPUs keep adding to, never branch and have a length that follows from their form. They are
// measured here, so that a function is understood even where it is newer than the library.
#include "code/disassembler.h"
#include "code/instruction.h"
#include "common/memory.h"

#include <string.h>

// The words of pt_regs.
enum { R15, R14, R13, R12, BP, BX, R11, R10, R9, R8, AX, CX, DX, SI, DI, FLAGS = 18, SP };

enum { INSTRUCTION_MAX = 15, ESCAPE = 0x0f, VEX2 = 0xc5, VEX3 = 0xc4, EVEX = 0x62 };
enum opcode_map { MAP_PLAIN, MAP_0F, MAP_0F38, MAP_0F3A, MAP_APX, MAP_FP16, MAP_FP16_MORE };

struct encoding {
	bool has_refused_prefix; // the kernel refuses a lock, and the segments es, cs, ss and ds
	bool has_notrack, has_size_prefix, has_rex, is_vector;
	enum opcode_map map;
	uint8_t opcode;
	size_t modrm_at;
};

#define IS_IN(byte, list) (memchr(list, byte, sizeof(list) - 1) != NULL)

static struct encoding read_opcode(const uint8_t *bytes)
{
	struct encoding encoding = { 0 };
	size_t at = 0;

	for (; at < INSTRUCTION_MAX &&
	       IS_IN(bytes[at], "\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3");
	     at++) {
		encoding.has_refused_prefix |= IS_IN(bytes[at], "\x26\x2e\x36\x3e\xf0");
		encoding.has_notrack |= bytes[at] == 0x3e;
		encoding.has_size_prefix |= bytes[at] == 0x66;
	}
	at += encoding.has_rex = (bytes[at] & 0xf0) == 0x40;
	encoding.is_vector = bytes[at] == VEX2 || bytes[at] == VEX3 || bytes[at] == EVEX;
	if (encoding.is_vector) {
		encoding.map =
			bytes[at] == VEX2 ? MAP_0F : bytes[at + 1] & (bytes[at] == EVEX ? 7 : 31);
		at += bytes[at] == VEX2 ? 2 : bytes[at] == VEX3 ? 3 : 4;
	} else if (bytes[at] == ESCAPE) {
		at++;
		encoding.map = bytes[at] == 0x38 ? MAP_0F38 : bytes[at] == 0x3a ? MAP_0F3A : MAP_0F;
		at += encoding.map != MAP_0F;
	}
	encoding.opcode = bytes[at];
	encoding.modrm_at = at + 1;
	return encoding;
}

// With its SIB byte and its displacement.
static size_t modrm_size(const uint8_t *modrm)
{
	unsigned mode = modrm[0] >> 6, has_sib = mode != 3 && (modrm[0] & 7) == 4;
	unsigned base = modrm[has_sib] & 7;

	return 1 + has_sib + (mode == 1 ? 1 : mode == 2 || (!mode && base == 5) ? 4 : 0);
}

static bool has_regular_form(const struct encoding *encoding)
{
	if (encoding->is_vector)
		return encoding->map >= MAP_0F && encoding->map <= MAP_FP16_MORE &&
		       encoding->map != MAP_APX;
	return encoding->map > MAP_0F ||
	       (encoding->map == MAP_0F &&
		IS_IN(encoding->opcode, "\x01\x0d\x18\x19\x1a\x1b\x1c\x1d\x1e\x1f\xae\xb9\xc7"));
}

static bool may_write_general_register(const struct encoding *encoding)
{
	switch (encoding->map) {
	case MAP_0F38:
		return encoding->opcode >= 0xe0;
	case MAP_0F3A:
		return IS_IN(encoding->opcode, "\x14\x15\x16\x17\x61\x63\xf0");
	default:
		return !encoding->is_vector ||
		       IS_IN(encoding->opcode, "\x2c\x2d\x50\x78\x79\x7e\x93\xc5\xd7");
	}
}

// None of these is armed. The kernel tells instructions apart by the opcode alone, and so takes
// some with a VEX prefix for jumps.
static void measure(struct instruction *instruction, const struct encoding *encoding,
		    const uint8_t *bytes)
{
	const uint8_t *modrm = bytes + encoding->modrm_at;
	bool is_vex_0f = encoding->is_vector && encoding->map == MAP_0F;
	bool is_vzero = is_vex_0f && encoding->opcode == 0x77;
	bool has_immediate =
		encoding->map == MAP_0F3A ||
		(is_vex_0f && IS_IN(encoding->opcode, "\x70\x71\x72\x73\xc2\xc4\xc5\xc6"));

	instruction->size = encoding->modrm_at + (is_vzero ? 0 : modrm_size(modrm)) + has_immediate;
	instruction->written = may_write_general_register(encoding) ? ALL_REGISTERS : 0;
	instruction->stores = is_vzero || *modrm >> 6 == 3 ? STORES_NOTHING : STORES_ANYWHERE;
}

static int general_register(x86_reg reg)
{
#define OLD(name) X86_REG_R##name, X86_REG_E##name, X86_REG_##name
#define NEW(name) X86_REG_##name, X86_REG_##name##D, X86_REG_##name##W, X86_REG_##name##B
	static const x86_reg names[][5] = {
		[AX] = { OLD(AX), X86_REG_AL, X86_REG_AH },
		[BX] = { OLD(BX), X86_REG_BL, X86_REG_BH },
		[CX] = { OLD(CX), X86_REG_CL, X86_REG_CH },
		[DX] = { OLD(DX), X86_REG_DL, X86_REG_DH },
		[SI] = { OLD(SI), X86_REG_SIL },
		[DI] = { OLD(DI), X86_REG_DIL },
		[BP] = { OLD(BP), X86_REG_BPL },
		[SP] = { OLD(SP), X86_REG_SPL },
		[R8] = { NEW(R8) },
		[R9] = { NEW(R9) },
		[R10] = { NEW(R10) },
		[R11] = { NEW(R11) },
		[R12] = { NEW(R12) },
		[R13] = { NEW(R13) },
		[R14] = { NEW(R14) },
		[R15] = { NEW(R15) },
	};

	for (size_t number = 0; reg != X86_REG_INVALID && number < LENGTH(names); number++)
		for (size_t i = 0; i < LENGTH(*names); i++)
			if (names[number][i] == reg)
				return (int)number;
	return REGISTER_NONE;
}

// Whether it is one of the common instructions that the kernel can step, and that writes nothing
// but its first operand, the flags and, for push and pop, the stack.
static bool is_ordinary(const struct encoding *encoding, unsigned modrm)
{
	uint8_t opcode = encoding->opcode;
	unsigned extension = modrm >> 3 & 7;

	if (encoding->map == MAP_0F)
		return (opcode >= 0x10 && opcode <= 0x18) || (opcode >= 0x28 && opcode <= 0x2f) ||
		       (opcode >= 0x40 && opcode <= 0x76) || (opcode >= 0x90 && opcode <= 0x9f) ||
		       (opcode >= 0xc8 && opcode <= 0xfe && opcode != 0xf7) ||
		       IS_IN(opcode, "\x7e\x7f\xa3\xaf\xb6\xb7\xb8\xba\xbc\xbd\xbe\xbf\xc2\xc6");
	if (encoding->map != MAP_PLAIN)
		return !may_write_general_register(encoding);
	if (opcode < 0x40)
		return (opcode & 7) < 6;
	if (opcode == 0xf6 || opcode == 0xf7)
		return extension < 4;
	if (opcode == 0xfe || opcode == 0xff)
		return extension < 2 || extension == 6;
	if (opcode == 0xc6 || opcode == 0xc7)
		return !extension;
	return (opcode >= 0x50 && opcode <= 0x5f) || (opcode >= 0xb0 && opcode <= 0xc1) ||
	       (opcode >= 0xd8 && opcode <= 0xde) ||
	       IS_IN(opcode, "\x63\x68\x69\x6a\x6b\x80\x81\x83\x84\x85\x88\x89\x8a\x8b\x8d\xa8\xa9"
			     "\xd0\xd1\xd2\xd3");
}

static void describe_memory(struct instruction *instruction, const cs_insn *decoded,
			    const x86_op_mem *memory)
{
	int base = general_register(memory->base), index = general_register(memory->index);

	instruction->read_through = (base == REGISTER_NONE ? 0 : REGISTER_BIT(base)) |
				    (index == REGISTER_NONE ? 0 : REGISTER_BIT(index));
	if (memory->base != X86_REG_RIP)
		return;
	instruction->gives = decoded->id == X86_INS_LEA ? GIVES_ADDRESS : LOADS_LITERAL;
	instruction->given = decoded->address + decoded->size + memory->disp;
}

static bool describe_move_end(struct move_end *end, const cs_x86_op *operand)
{
	bool is_memory = operand->type == X86_OP_MEM;
	int reg = is_memory			? operand->mem.index || operand->mem.segment
							  ? REGISTER_NONE
							  : general_register(operand->mem.base)
				      : operand->type == X86_OP_REG ? general_register(operand->reg)
						: REGISTER_NONE;

	if (reg == REGISTER_NONE ||
	    (!is_memory && (operand->reg == X86_REG_AH || operand->reg == X86_REG_BH ||
			    operand->reg == X86_REG_CH || operand->reg == X86_REG_DH)))
		return false;
	*end = (struct move_end){ is_memory, (int8_t)reg,
				  is_memory ? (int32_t)operand->mem.disp : 0 };
	return true;
}

static void describe_ordinary(struct instruction *instruction, const cs_insn *decoded)
{
	const cs_x86 *x86 = &decoded->detail->x86;
	const cs_x86_op *first = &x86->operands[0], *second = &x86->operands[1];
	unsigned id = decoded->id;
	int reg = x86->op_count && first->type == X86_OP_REG ? general_register(first->reg)
							     : REGISTER_NONE;

	instruction->written = 0;
	instruction->stores = STORES_NOTHING;
	for (size_t i = 0; i < x86->op_count; i++)
		if (x86->operands[i].type == X86_OP_MEM)
			describe_memory(instruction, decoded, &x86->operands[i].mem);
	if (id == X86_INS_LEA)
		instruction->read_through = 0;
	if (id == X86_INS_PUSH || id == X86_INS_POP)
		instruction->stack_growth = id == X86_INS_PUSH ? 8 : -8;
	if (!x86->op_count || id == X86_INS_PUSH || id == X86_INS_CMP || id == X86_INS_TEST ||
	    id == X86_INS_BT)
		return;
	if (reg == SP && (id == X86_INS_SUB || id == X86_INS_ADD) && second->type == X86_OP_IMM)
		instruction->stack_growth =
			(int32_t)(id == X86_INS_SUB ? second->imm : -second->imm);
	else if (reg != REGISTER_NONE)
		instruction->written = REGISTER_BIT(reg);
	if (first->type == X86_OP_MEM) {
		instruction->stores = first->mem.base == X86_REG_RSP && !first->mem.index
					      ? STORES_ON_STACK
					      : STORES_ANYWHERE;
		instruction->store_offset = (int32_t)first->mem.disp;
	}
	if (describe_move_end(&instruction->move.to, first) && id == X86_INS_MOV &&
	    describe_move_end(&instruction->move.from, second))
		instruction->move.size = first->size;
	instruction->is_sum = id == X86_INS_ADD && second->type == X86_OP_REG;
	if (id == X86_INS_MOV && reg != REGISTER_NONE && second->type == X86_OP_IMM) {
		instruction->gives = GIVES_CONSTANT;
		instruction->given = second->imm;
	}
}

// The low four bits of a conditional jump's opcode say what it tests.
static struct condition condition_of(uint8_t opcode)
{
	struct condition condition = { WHEN_BITS, FLAGS, 8, 5, { 0, 2, 6, 7, 11 }, 0 };

	for (unsigned flags = 0; flags < 32; flags++) {
		bool carry = flags & 1, parity = flags & 2, zero = flags & 4, sign = flags & 8,
		     overflow = flags & 16;
		const bool tests[] = { overflow,
				       carry,
				       zero,
				       carry || zero,
				       sign,
				       parity,
				       sign != overflow,
				       zero || sign != overflow };

		condition.table |= (uint32_t)(tests[opcode >> 1 & 7] ^ (opcode & 1)) << flags;
	}
	return condition;
}

static struct operand pointer_of(const cs_insn *decoded)
{
	const cs_x86_op *from = decoded->detail->x86.operands;
	struct operand pointer;

	if (from->type == X86_OP_REG)
		return word_operand(OPERAND_VALUE, general_register(from->reg), 0);
	pointer = word_operand(from->mem.segment == X86_REG_FS || from->mem.segment == X86_REG_GS
				       ? OPERAND_UNREADABLE
				       : OPERAND_MEMORY,
			       general_register(from->mem.base), from->mem.disp);
	pointer.index =
		(struct operand_register){ .number = (int8_t)general_register(from->mem.index),
					   .size = 8 };
	pointer.scale_shift = __builtin_ctz(from->mem.scale ?: 1);
	if ((pointer.adds_load_bias = from->mem.base == X86_REG_RIP))
		pointer.displacement += (int64_t)(decoded->address + decoded->size);
	return pointer;
}

static bool describe_branch(struct instruction *instruction, const struct encoding *encoding,
			    const cs_insn *decoded)
{
	const cs_x86_op *operand = decoded->detail->x86.operands;
	uint8_t opcode = encoding->opcode;
	bool tests_flags = encoding->map <= MAP_0F &&
			   (opcode & 0xf0) == (encoding->map == MAP_0F ? 0x80 : 0x70);
	bool is_rare = decoded->id == X86_INS_XBEGIN ||
		       (encoding->map == MAP_PLAIN && opcode >= 0xe0 && opcode <= 0xe3);

	if (!tests_flags && !is_rare && decoded->id != X86_INS_JMP && decoded->id != X86_INS_CALL)
		return false;
	instruction->flow = decoded->id == X86_INS_CALL ? FLOW_CALL : FLOW_JUMP;
	instruction->can_be_armed = !is_rare && !encoding->has_size_prefix;
	instruction->is_indirect = operand->type != X86_OP_IMM;
	instruction->is_emulated = !instruction->is_indirect;
	if (instruction->is_indirect)
		instruction->pointer = pointer_of(decoded);
	else
		instruction->target = operand->imm;
	// Compilers exempt only the jumps of a switch from branch tracking.
	instruction->is_switch = instruction->is_indirect && encoding->has_notrack;
	if (tests_flags)
		instruction->condition = condition_of(opcode);
	else if (is_rare)
		instruction->condition.kind = WHEN_UNKNOWN;
	if (instruction->flow == FLOW_JUMP)
		instruction->written = 0;
	return true;
}

static void describe_plain(struct instruction *instruction, const struct encoding *encoding)
{
	uint8_t opcode = encoding->opcode;

	if (opcode == 0xc3 || opcode == 0xc2)
		instruction->flow = FLOW_RETURN;
	else if (IS_IN(opcode, "\xca\xcb\xcc\xcf\xf1\xf4"))
		instruction->flow = FLOW_STOP;
	instruction->is_padding = opcode == 0xcc;
	instruction->can_be_armed = IS_IN(opcode, "\x98\x99\xc3\xc9\xf6\xf7");
	instruction->is_implausible =
		IS_IN(opcode, "\x6c\x6d\x6e\x6f\xc2\xc8\xca\xcb\xcf\xd7\xe4\xe5\xe6\xe7\xec\xed\xee"
			      "\xef\xf1\xfa\xfb");
	// These extend the sign of rax, multiply it or divide it.
	if (IS_IN(opcode, "\x98\x99\xf6\xf7")) {
		instruction->written = REGISTER_BIT(AX) | (opcode == 0x98 ? 0 : REGISTER_BIT(DX));
		instruction->stores = STORES_NOTHING;
	}
}

static void describe(struct instruction *instruction, const struct encoding *encoding,
		     const cs_insn *decoded, const uint8_t *bytes)
{
	bool is_plain = encoding->map == MAP_PLAIN;
	bool is_short_nop = is_plain && encoding->opcode == 0x90 && !encoding->has_rex;

	instruction->size = decoded->size;
	if (describe_branch(instruction, encoding, decoded))
		return;
	if (is_short_nop || decoded->id == X86_INS_NOP || decoded->id == X86_INS_ENDBR64) {
		// Some kernels turn a long nop into a call that overwrites the red zone.
		instruction->can_be_armed = is_short_nop || decoded->id == X86_INS_ENDBR64;
		instruction->is_emulated = is_short_nop;
		instruction->is_padding = decoded->id == X86_INS_NOP;
		instruction->written = instruction->stores = 0;
	} else if (is_ordinary(encoding, bytes[encoding->modrm_at])) {
		describe_ordinary(instruction, decoded);
		instruction->can_be_armed = true;
		instruction->is_emulated =
			is_plain && (encoding->opcode & 0xf8) == 0x50 &&
			(decoded->size == 1 || (decoded->size == 2 && *bytes == 0x41));
		instruction->is_implausible = !bytes[0] && !bytes[1];
	} else if (is_plain) {
		describe_plain(instruction, encoding);
	}
}

static bool decode(struct instruction *instruction, const uint8_t *bytes, size_t size,
		   uint64_t address)
{
	uint8_t padded[2 * INSTRUCTION_MAX] = { 0 };
	const cs_insn *decoded = NULL;
	struct encoding encoding;

	size = MIN(size, INSTRUCTION_MAX);
	encoding = read_opcode(memcpy(padded, bytes, size));
	*instruction = (struct instruction){ .address = address,
					     .written = ALL_REGISTERS,
					     .stores = STORES_ANYWHERE };
	if (!encoding.is_vector)
		decoded = disassemble(padded, size, address);
	if (has_regular_form(&encoding)) {
		measure(instruction, &encoding, padded);
		if (decoded && decoded->size == instruction->size)
			describe(instruction, &encoding, decoded, padded);
	} else if (decoded) {
		describe(instruction, &encoding, decoded, padded);
	}
	// ud2 and ud1.
	if (!encoding.is_vector && encoding.map == MAP_0F && IS_IN(encoding.opcode, "\x0b\xb9"))
		instruction->flow = FLOW_STOP;
	instruction->can_be_armed &= !encoding.has_refused_prefix;
	instruction->is_emulated &= instruction->can_be_armed;
	return instruction->size && instruction->size <= size;
}

const struct instruction_set instruction_set_x86_64 = {
	.prepare = disassembler_load,
	.decode = decode,
	.stack_register = SP,
	.dwarf_stack_register = 7,
	.link_register = REGISTER_NONE,
	.goroutine_register = R14,
	.argument_registers = (const int8_t[]){ DI, SI, DX, CX, R8, R9, REGISTER_NONE },
	.go_argument_registers =
		(const int8_t[]){ AX, BX, CX, DI, SI, R8, R9, R10, R11, REGISTER_NONE },
	.result_registers = { AX, DX },
};
