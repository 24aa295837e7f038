#include "code/prologue.h"

enum { INSTRUCTIONS_MAX = 64, REGISTERS = 64 };

// The low bytes of a register, as they were on entry. The size is 0 for anything else.
struct origin {
	int8_t reg;
	uint8_t size;
};

struct walk {
	struct origin registers[REGISTERS];
	size_t spill_count;
	struct spill {
		struct move_end slot;
		struct origin origin;
	} spills[INSTRUCTIONS_MAX];
};

// Unoptimised code moves a value through slots of its own before it stores the parameter.
static struct origin origin_of(const struct walk *walk, struct move_end from)
{
	if (!from.is_memory)
		return walk->registers[from.reg];
	for (size_t i = walk->spill_count; i-- > 0;)
		if (walk->spills[i].slot.reg == from.reg &&
		    walk->spills[i].slot.offset == from.offset)
			return walk->spills[i].origin;
	return (struct origin){ 0 };
}

static void forget_overwritten(struct walk *walk, const struct instruction *instruction)
{
	for (int reg = 0; reg < REGISTERS; reg++)
		if (instruction->written & REGISTER_BIT(reg))
			walk->registers[reg].size = 0;
	if (instruction->stack_growth)
		walk->spill_count = 0;
}

int prologue_find_spill(const struct code *code, uint64_t entry, int base, int64_t offset,
			uint8_t *size)
{
	struct instruction instruction = { .address = entry };
	struct walk walk = { .spill_count = 0 };

	for (const int8_t *reg = code->set->argument_registers; *reg != REGISTER_NONE; reg++)
		walk.registers[*reg] = (struct origin){ *reg, sizeof(uint64_t) };
	for (int i = 0; i < INSTRUCTIONS_MAX &&
			code_decode(code, instruction.address + instruction.size, &instruction) &&
			instruction.flow == FLOW_NEXT;
	     i++) {
		const struct move *move = &instruction.move;
		struct origin moved =
			move->size ? origin_of(&walk, move->from) : (struct origin){ 0 };

		moved.size = MIN(moved.size, move->size);
		forget_overwritten(&walk, &instruction);
		if (move->to.is_memory && move->to.reg == base && move->to.offset == offset)
			return (*size = moved.size) ? moved.reg : REGISTER_NONE;
		if (move->to.is_memory)
			walk.spills[walk.spill_count++] = (struct spill){ move->to, moved };
		else if (move->size)
			walk.registers[move->to.reg] = moved;
	}
	return REGISTER_NONE;
}
