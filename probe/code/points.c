#include "code/placing.h"
#include "code/references.h"

#include <search.h>

enum { SLIDE_INSTRUCTIONS_MAX = 48, INSTRUCTION_SIZE_MAX = 15 };

void points_refuse(struct points *points, const char *obstacle, uint64_t address)
{
	if (points->obstacle)
		return;
	points->obstacle = obstacle;
	points->obstacle_address = address;
}

void points_drop_if_refused(struct points *points)
{
	if (points->obstacle)
		points->list.count = 0;
}

static int compare_addresses(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

bool address_list_has(const address_list *list, uint64_t address)
{
	return list->count && lfind(&address, list->items, &(size_t){ list->count }, sizeof address,
				    compare_addresses);
}

bool needs_keep_order_with(const struct needs *needs, uint64_t address)
{
	return needs->markers->count &&
	       bsearch(&address, needs->markers->items, needs->markers->count, sizeof address,
		       compare_addresses);
}

static uint8_t marks_in(struct code *code, const struct body *body, uint64_t address)
{
	return body ? body_marks(body, address) : code_marks(code, address);
}

bool decode_before(struct code *code, const struct body *body, uint64_t end,
		   struct instruction *instruction)
{
	for (uint64_t size = 1; size <= INSTRUCTION_SIZE_MAX; size++)
		if (starts_instruction(marks_in(code, body, end - size)))
			return code_decode(code, end - size, instruction) &&
			       instruction->size == size;
	return false;
}

bool may_be_entered(struct code *code, const struct body *body, struct address_range range)
{
	branch_list branches = { 0 };
	bool is_entered = false;

	references_to(code, range, &branches);
	// What is not known to be the middle of an instruction is taken for a jump.
	vec_each(branch, &branches)
		is_entered = is_entered || (marks_in(code, body, branch->target) & MARK_START &&
					    !(body && body_marks(body, branch->source)) &&
					    code_marks(code, branch->source) != MARK_INSIDE);
	vec_free(&branches);
	return is_entered;
}

// Moves the point behind the instruction. Returns false if not every call gets there, or the frame
// could not be found there.
static bool step_over(const struct code *code, struct point *point,
		      const struct instruction *instruction)
{
	const struct instruction_set *set = code->set;
	uint64_t needed =
		REGISTER_BIT(set->stack_register) |
		(set->link_register == REGISTER_NONE ? 0 : REGISTER_BIT(set->link_register));

	if (instruction->flow != FLOW_NEXT ||
	    (instruction->written != ALL_REGISTERS && instruction->written & needed) ||
	    (instruction->written == ALL_REGISTERS && instruction->can_be_armed) ||
	    __builtin_add_overflow(point->stack_growth, instruction->stack_growth,
				   &point->stack_growth))
		return false;
	point->address += instruction->size;
	point->changed_registers |= instruction->written;
	return true;
}

bool point_find_armable(struct code *code, const struct body *body, struct point *point,
			struct instruction *instruction)
{
	for (int i = 0; i < SLIDE_INSTRUCTIONS_MAX; i++) {
		uint8_t marks = marks_in(code, body, point->address);

		if (!starts_instruction(marks) || (i && marks & MARK_TARGET) ||
		    !code_decode(code, point->address, instruction))
			return false;
		point->is_emulated = instruction->is_emulated;
		if (instruction->can_be_armed)
			return true;
		if (!step_over(code, point, instruction))
			return false;
	}
	return false;
}

static bool keeps_needs(const struct instruction *instruction, const struct point *after,
			const struct needs *needs)
{
	bool is_own_store = instruction->stores == STORES_ON_STACK &&
			    instruction->store_offset < after->stack_growth;

	return instruction->written != ALL_REGISTERS &&
	       !(instruction->written & needs->registers) && after->stack_growth >= 0 &&
	       !needs_keep_order_with(needs, instruction->address) &&
	       (!needs->memory || instruction->stores == STORES_NOTHING || is_own_store);
}

// A single step costs 16 times as much as an emulation.
void point_slide(struct code *code, const struct body *body, const struct needs *needs,
		 struct point *point, struct instruction instruction)
{
	struct point moved = *point;

	for (int i = 0; !instruction.is_emulated; i++)
		if (i == SLIDE_INSTRUCTIONS_MAX || !step_over(code, &moved, &instruction) ||
		    !keeps_needs(&instruction, &moved, needs) ||
		    marks_in(code, body, moved.address) != MARK_START ||
		    !code_decode(code, moved.address, &instruction))
			return;
	// Where a jump table leads is not known, but no loop goes back to a push. A jump back to
	// the entry has a breakpoint of its own.
	if (body && (body->unknown_address ||
		     (body->parts.items->extent.has_jump_table && instruction.stack_growth <= 0) ||
		     (body->loops.count && instruction.address == body->loops.items->address)))
		return;
	if (may_be_entered(
		    code, body,
		    (struct address_range){ point->address + 1, moved.address - point->address }))
		return;
	*point = moved;
	point->is_emulated = true;
}

struct point *points_add_entry(struct points *points, struct code *code, const struct body *body,
			       uint64_t entry, const struct needs *needs)
{
	struct point *point =
		vec_push(&points->list, (struct point){ .kind = POINT_ENTRY, .address = entry });
	struct needs all_needs = *needs;
	struct instruction instruction;

	if (code_is_go(code, entry))
		all_needs.registers |= REGISTER_BIT(code->set->goroutine_register);
	if (point_find_armable(code, body, point, &instruction))
		point_slide(code, body, &all_needs, point, instruction);
	else
		points_refuse(points, NOT_ARMABLE, entry);
	return point;
}

struct point *points_add_branch(struct points *points, enum point_kind kind, enum gate gate,
				const struct instruction *branch)
{
	if (!branch->can_be_armed)
		points_refuse(points, NOT_ARMABLE, branch->address);
	return vec_push(&points->list, (struct point){ .kind = kind,
						       .gate = gate,
						       .address = branch->address,
						       .is_emulated = branch->is_emulated,
						       .condition = branch->condition });
}

void points_at_entry(struct points *points, struct code *code, uint64_t entry,
		     const struct needs *needs)
{
	struct body body;

	*points = (struct points){ 0 };
	body_read(&body, code, entry);
	points_add_entry(points, code, &body, entry, needs)->gate =
		body.loops.count ? GATE_REFUSE : GATE_OPEN;
	vec_each(loop, &body.loops) {
		struct point *point;

		if (!starts_instruction(body_marks(&body, loop->address)))
			points_refuse(points, NOT_ARMABLE, loop->address);
		point = points_add_branch(points, POINT_LOOP, GATE_REMEMBER, loop);
		// A jump table counts only where it leads to the entry.
		point->has_pointer = loop->is_indirect;
		point->pointer = loop->pointer;
		point->inside[0] = (struct address_range){ entry + 1, UINT64_MAX };
	}
	points_drop_if_refused(points);
	body_free(&body);
}

void points_at_inlined_copy(struct points *points, struct code *code, uint64_t address)
{
	struct instruction instruction;

	*points = (struct points){ 0 };
	if (!point_find_armable(code, NULL,
				vec_push(&points->list, (struct point){ .kind = POINT_INLINED,
									.address = address }),
				&instruction))
		points_refuse(points, "only its inlined copy", address);
	points_drop_if_refused(points);
}

void points_free(struct points *points)
{
	vec_free(&points->list);
	vec_free(&points->callers);
	vec_free(&points->return_addresses);
}
