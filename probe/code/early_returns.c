// The x86 kernel single-steps a return, but emulates the jumps that lead to it. So a span may end
// at those instead, if only a few quick instructions are left.
#include "code/placing.h"
#include "code/references.h"

// A conditional jump traps even when it leads elsewhere.
enum { EPILOGUE_INSTRUCTIONS_MAX = 16, POINTS_MAX = 4, CONDITIONAL_POINTS_MAX = 2 };

struct walk {
	struct code *code;
	const struct body *body;
	const struct needs *needs;
	struct point at; // from where the way to the return is straight
	VEC(struct point) found;
	unsigned conditional_count;
};

static bool goes_on(const struct instruction *instruction)
{
	return instruction->flow < FLOW_JUMP || instruction->condition.kind != WHEN_ALWAYS;
}

// Whether the jump may run more than once in a call.
static bool may_repeat(const struct walk *walk, const struct instruction *jump)
{
	struct address_range range = walk->body->parts.items->extent.range;
	bool *is_seen = xcalloc(range.size, sizeof *is_seen), repeats = false;
	struct instruction instruction;
	address_list open = { 0 };

	vec_push(&open, jump->target);
	vec_push(&open, jump->address + jump->size);
	while (open.count && !repeats) {
		uint64_t address = open.items[--open.count];

		if (!range_has(range, address) || is_seen[address - range.start])
			continue;
		is_seen[address - range.start] = true;
		if ((repeats = address == jump->address ||
			       !code_decode(walk->code, address, &instruction)))
			break;
		if (goes_on(&instruction))
			vec_push(&open, address + instruction.size);
		if (instruction.flow != FLOW_JUMP)
			continue;
		// A cold part may lead back to anywhere.
		repeats = instruction.is_indirect ? !instruction.pointer.adds_load_bias
						  : !range_has(range, instruction.target) &&
							    code_has_frame(walk->code, address);
		vec_push(&open, instruction.target);
	}
	vec_free(&open);
	free(is_seen);
	return repeats;
}

static bool add_jump(struct walk *walk, const struct instruction *jump, bool is_taken)
{
	struct point *point = vec_push(&walk->found, walk->at);
	bool is_conditional = jump->condition.kind != WHEN_ALWAYS;

	point->address = jump->address;
	point->is_emulated = true;
	point->condition = jump->condition;
	point->condition.table ^= is_taken ? 0 : UINT32_MAX;
	walk->conditional_count += is_conditional;
	return jump->is_emulated && walk->found.count <= POINTS_MAX &&
	       walk->conditional_count <= CONDITIONAL_POINTS_MAX &&
	       (!is_conditional || (jump->condition.kind == WHEN_BITS && !may_repeat(walk, jump)));
}

static bool add_jumps_here(struct walk *walk)
{
	struct address_range own = walk->body->parts.items->extent.range;
	branch_list branches = { 0 };
	struct instruction jump;
	bool is_complete = true;

	references_to(walk->code, (struct address_range){ walk->at.address, 1 }, &branches);
	vec_each(branch, &branches)
		if (is_complete && code_marks(walk->code, branch->source) != MARK_INSIDE)
			is_complete = !branch->is_call && range_has(own, branch->source) &&
				      starts_instruction(body_marks(walk->body, branch->source)) &&
				      code_decode(walk->code, branch->source, &jump) &&
				      add_jump(walk, &jump, true);
	vec_free(&branches);
	return is_complete;
}

// Memory behind a pointer may have to be paged in, which a span must include.
static bool may_skip(const struct walk *walk, const struct instruction *instruction)
{
	uint64_t stack = REGISTER_BIT(walk->code->set->stack_register);

	return instruction->flow == FLOW_NEXT &&
	       (instruction->can_be_armed || instruction->is_padding) &&
	       !(instruction->written & (stack | walk->needs->registers)) &&
	       !(instruction->read_through & ~stack) &&
	       (instruction->stores == STORES_NOTHING || !walk->needs->memory) &&
	       !needs_keep_order_with(walk->needs, instruction->address);
}

static bool walk_back(struct walk *walk)
{
	struct instruction before;

	for (int i = 0; i < EPILOGUE_INSTRUCTIONS_MAX; i++) {
		if (walk->at.address == walk->body->parts.items->extent.range.start ||
		    !add_jumps_here(walk))
			return false;
		if (!decode_before(walk->code, walk->body, walk->at.address, &before) ||
		    !goes_on(&before))
			return walk->found.count;
		if (before.flow == FLOW_JUMP)
			return add_jump(walk, &before, false);
		if (!may_skip(walk, &before))
			return false;
		walk->at.address = before.address;
		walk->at.stack_growth -= before.stack_growth;
	}
	return false;
}

bool points_add_early_return(struct points *points, struct code *code, const struct body *body,
			     const struct needs *needs, struct point at_return)
{
	struct walk walk = { code, body, needs, at_return, { 0 }, 0 };
	bool is_complete = !body->parts.items->has_hidden_targets && walk_back(&walk);

	vec_each(point, &walk.found)
		if (is_complete)
			vec_push(&points->list, *point);
	vec_free(&walk.found);
	return is_complete;
}
