#include "stack/cfi_expression.h"

#include <dwarf.h>

enum { DEPTH_MAX = 32, STEPS_MAX = 512, BRANCH_SIZE = 3 };

struct machine {
	const struct frame *frame;
	const struct stack_copy *copy;
	uint64_t cfa;
	uint64_t stack[DEPTH_MAX];
	size_t depth;
	bool failed;
};

static void push(struct machine *machine, uint64_t value)
{
	if (machine->depth == DEPTH_MAX)
		machine->failed = true;
	else
		machine->stack[machine->depth++] =
			machine->copy->arch->word_size == 4 ? (uint32_t)value : value;
}

static uint64_t peek(struct machine *machine, uint64_t index)
{
	if (index < machine->depth)
		return machine->stack[machine->depth - 1 - index];
	machine->failed = true;
	return 0;
}

static uint64_t pop(struct machine *machine)
{
	uint64_t value = peek(machine, 0);

	machine->depth -= machine->depth > 0;
	return value;
}

static int64_t with_sign(const struct machine *machine, uint64_t value)
{
	return machine->copy->arch->word_size == 4 ? (int32_t)value : (int64_t)value;
}

static void push_register(struct machine *machine, uint64_t column, uint64_t offset)
{
	uint64_t value = 0;

	machine->failed |= !frame_read_register(machine->frame, column, &value);
	push(machine, value + offset);
}

static void dereference(struct machine *machine, uint64_t size)
{
	uint64_t value = 0;

	machine->failed |= !stack_copy_read(machine->copy, pop(machine), &value);
	push(machine, size < sizeof value ? value & ((1ULL << 8 * size) - 1) : value);
}

// Moves the top of the stack down, below the next `count` entries.
static void bury(struct machine *machine, size_t count)
{
	uint64_t top = peek(machine, 0), *place;

	if (count >= machine->depth) {
		machine->failed = true;
		return;
	}
	place = &machine->stack[machine->depth - 1 - count];
	memmove(place + 1, place, count * sizeof *place);
	*place = top;
}

static uint64_t combine(struct machine *machine, uint8_t atom)
{
	uint64_t right = pop(machine), left = pop(machine);
	int64_t signed_left = with_sign(machine, left), signed_right = with_sign(machine, right);

	switch (atom) {
	case DW_OP_plus:
		return left + right;
	case DW_OP_minus:
		return left - right;
	case DW_OP_mul:
		return left * right;
	case DW_OP_and:
		return left & right;
	case DW_OP_or:
		return left | right;
	case DW_OP_xor:
		return left ^ right;
	case DW_OP_shl:
		return right < 64 ? left << right : 0;
	case DW_OP_shr:
		return right < 64 ? left >> right : 0;
	case DW_OP_shra:
		return signed_left >> (right < 64 ? right : 63);
	case DW_OP_eq:
		return left == right;
	case DW_OP_ne:
		return left != right;
	case DW_OP_lt:
		return signed_left < signed_right;
	case DW_OP_le:
		return signed_left <= signed_right;
	case DW_OP_gt:
		return signed_left > signed_right;
	case DW_OP_ge:
		return signed_left >= signed_right;
	default:
		machine->failed = true;
		return 0;
	}
}

static void execute(struct machine *machine, const Dwarf_Op *op)
{
	switch (op->atom) {
	case DW_OP_nop:
	case DW_OP_stack_value:
		break;
	case DW_OP_lit0 ... DW_OP_lit31:
		push(machine, op->atom - DW_OP_lit0);
		break;
	case DW_OP_const1u ... DW_OP_consts:
		push(machine, op->number);
		break;
	case DW_OP_breg0 ... DW_OP_breg31:
		push_register(machine, op->atom - DW_OP_breg0, op->number);
		break;
	case DW_OP_bregx:
		push_register(machine, op->number, op->number2);
		break;
	case DW_OP_call_frame_cfa:
		push(machine, machine->cfa);
		break;
	case DW_OP_deref:
	case DW_OP_deref_size:
		dereference(machine, op->atom == DW_OP_deref ? sizeof(uint64_t) : op->number);
		break;
	case DW_OP_dup:
	case DW_OP_over:
	case DW_OP_pick:
		push(machine,
		     peek(machine, op->atom == DW_OP_pick ? op->number : op->atom == DW_OP_over));
		break;
	case DW_OP_drop:
		pop(machine);
		break;
	case DW_OP_swap:
	case DW_OP_rot:
		bury(machine, op->atom == DW_OP_swap ? 1 : 2);
		break;
	case DW_OP_plus_uconst:
		push(machine, pop(machine) + op->number);
		break;
	case DW_OP_neg:
		push(machine, -pop(machine));
		break;
	case DW_OP_not:
		push(machine, ~pop(machine));
		break;
	default:
		push(machine, combine(machine, op->atom));
	}
}

// Branches count in bytes. One that lands on no operation leaves the expression.
static size_t branch_target(const struct recipe *recipe, const Dwarf_Op *branch)
{
	uint64_t target = branch->offset + BRANCH_SIZE + (int16_t)branch->number;
	size_t index = 0;

	while (index < recipe->expression_length && recipe->expression[index].offset != target)
		index++;
	return index;
}

static bool evaluate(struct machine *machine, const struct recipe *recipe, uint64_t *value)
{
	for (size_t at = 0, steps = 0; at < recipe->expression_length; steps++) {
		const Dwarf_Op *op = &recipe->expression[at++];

		if (machine->failed || steps == STEPS_MAX)
			return false;
		if (op->atom != DW_OP_skip && op->atom != DW_OP_bra)
			execute(machine, op);
		else if (op->atom == DW_OP_skip || pop(machine))
			at = branch_target(recipe, op);
	}
	*value = pop(machine);
	return !machine->failed;
}

bool cfi_expression_value(const struct recipe *recipe, const struct frame *frame,
			  const struct stack_copy *copy, uint64_t *value)
{
	return evaluate(&(struct machine){ .frame = frame, .copy = copy }, recipe, value);
}

bool cfi_expression_register(const struct recipe *recipe, const struct frame *frame, uint64_t cfa,
			     const struct stack_copy *copy, uint64_t *value)
{
	const Dwarf_Op *last = &recipe->expression[recipe->expression_length - 1];

	if (last->atom == DW_OP_regx)
		return frame_read_register(frame, last->number, value);
	return evaluate(&(struct machine){ .frame = frame, .copy = copy, .cfa = cfa }, recipe,
			value) &&
	       (last->atom == DW_OP_stack_value || stack_copy_read(copy, *value, value));
}
