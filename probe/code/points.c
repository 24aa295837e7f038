#include "code/points.h"

#include "code/references.h"

#include <search.h>

enum { SLIDE_INSTRUCTIONS_MAX = 48, CALLERS_MAX = 32, TAIL_CALLERS_MAX = 16 };

#define NOT_ARMABLE "the kernel cannot probe the instruction"

static void refuse(struct points *points, const char *obstacle, uint64_t address)
{
	if (points->obstacle)
		return;
	points->obstacle = obstacle;
	points->obstacle_address = address;
}

static void drop_if_refused(struct points *points)
{
	if (points->obstacle)
		points->list.count = points->may_end_early = 0;
}

static int compare_addresses(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static bool has_address(const address_list *list, uint64_t address)
{
	return list->count && lfind(&address, list->items, &(size_t){ list->count }, sizeof address,
				    compare_addresses);
}

static bool is_marker(const struct entry_needs *needs, uint64_t address)
{
	return needs->markers->count &&
	       bsearch(&address, needs->markers->items, needs->markers->count, sizeof address,
		       compare_addresses);
}

// The first address in the range that code outside of the body may jump to, or else its end.
static uint64_t first_entered(struct code *code, const struct body *body,
			      struct address_range range)
{
	uint64_t first = range.start + range.size;
	branch_list branches = { 0 };

	references_to(code, range, &branches);
	vec_each(branch, &branches) {
		// What is not known to be the middle of an instruction is taken for a jump.
		if (branch->target < first && body_marks(body, branch->target) & MARK_START &&
		    !body_marks(body, branch->source) &&
		    code_marks(code, branch->source) != MARK_INSIDE)
			first = branch->target;
	}
	vec_free(&branches);
	return first;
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

// Moves the point on to an instruction that can be armed, if that takes no path but its own.
static bool find_armable(struct code *code, const struct body *body, struct point *point,
			 struct instruction *instruction)
{
	for (int i = 0; i < SLIDE_INSTRUCTIONS_MAX; i++) {
		uint8_t marks =
			body ? body_marks(body, point->address) : code_marks(code, point->address);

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
			const struct entry_needs *needs)
{
	bool is_own_store = instruction->stores == STORES_ON_STACK &&
			    instruction->store_offset < after->stack_growth;

	return instruction->written != ALL_REGISTERS &&
	       !(instruction->written & needs->registers) && after->stack_growth >= 0 &&
	       !is_marker(needs, instruction->address) &&
	       (!needs->memory || instruction->stores == STORES_NOTHING || is_own_store);
}

// A single step costs 16 times as much as an emulation, so the breakpoint goes to the first
// instruction that the kernel emulates, if each call gets there once and with what is needed.
static void slide(struct code *code, const struct body *body, const struct entry_needs *needs,
		  struct point *point, struct instruction instruction)
{
	struct point moved = *point;
	struct address_range passed;

	for (int i = 0; !instruction.is_emulated; i++)
		if (i == SLIDE_INSTRUCTIONS_MAX || !step_over(code, &moved, &instruction) ||
		    !keeps_needs(&instruction, &moved, needs) ||
		    body_marks(body, moved.address) != MARK_START ||
		    !code_decode(code, moved.address, &instruction))
			return;
	// Where a jump table leads is not known, but no loop goes back to a push.
	if (body->unknown_address ||
	    (body->parts.items->has_jump_table && instruction.stack_growth <= 0))
		return;
	// A jump back to the entry has a breakpoint of its own.
	if (body->loops.count && instruction.address == body->loops.items->address)
		return;
	passed = (struct address_range){ point->address + 1, moved.address - point->address };
	if (!passed.size || first_entered(code, body, passed) <= moved.address)
		return;
	*point = moved;
	point->is_emulated = true;
}

static struct point *add_entry(struct points *points, struct code *code, const struct body *body,
			       uint64_t entry, const struct entry_needs *needs)
{
	struct point *point =
		vec_push(&points->list, (struct point){ .kind = POINT_ENTRY, .address = entry });
	struct entry_needs all_needs = *needs;
	struct instruction instruction;

	if (code_is_go(code, entry))
		all_needs.registers |= REGISTER_BIT(code->set->goroutine_register);
	if (find_armable(code, body, point, &instruction))
		slide(code, body, &all_needs, point, instruction);
	else
		refuse(points, NOT_ARMABLE, entry);
	return point;
}

static struct point *add_branch(struct points *points, enum point_kind kind, enum gate gate,
				const struct instruction *branch)
{
	if (!branch->can_be_armed)
		refuse(points, NOT_ARMABLE, branch->address);
	return vec_push(&points->list, (struct point){ .kind = kind,
						       .gate = gate,
						       .address = branch->address,
						       .is_emulated = branch->is_emulated,
						       .condition = branch->condition });
}

void points_at_entry(struct points *points, struct code *code, uint64_t entry,
		     const struct entry_needs *needs)
{
	struct body body;

	*points = (struct points){ 0 };
	body_read(&body, code, entry);
	add_entry(points, code, &body, entry, needs)->gate =
		body.loops.count ? GATE_REFUSE : GATE_OPEN;
	vec_each(loop, &body.loops) {
		if (!starts_instruction(body_marks(&body, loop->address)))
			refuse(points, NOT_ARMABLE, loop->address);
		add_branch(points, POINT_LOOP, GATE_REMEMBER, loop);
	}
	drop_if_refused(points);
	body_free(&body);
}

static bool add_caller(struct points *points, struct code *code, uint64_t call, unsigned distance)
{
	struct point point = { .kind = POINT_CALLER, .gate = GATE_REQUIRE, .distance = distance };
	struct instruction instruction;
	uint64_t return_address;

	if (points->return_addresses.count == CALLERS_MAX ||
	    !starts_instruction(code_marks(code, call)) || !code_decode(code, call, &instruction))
		return false;
	point.address = return_address = call + instruction.size;
	if (!find_armable(code, NULL, &point, &instruction) || point.stack_growth)
		return false;
	vec_push(&points->list, point);
	vec_push(&points->return_addresses, return_address);
	return true;
}

// Adds a point behind each direct call to the function, or to one that jumps to it. Returns whether
// it can return to no other place.
static bool add_callers(struct points *points, struct code *code, const struct body *body,
			uint64_t entry)
{
	address_list functions = { 0 };
	branch_list branches = { 0 };
	bool is_complete = true;

	vec_push(&functions, entry);
	for (size_t i = 0; i < functions.count; i++) {
		is_complete &= !references_may_point_to(code, functions.items[i]);
		branches.count = 0;
		references_to(code, (struct address_range){ functions.items[i], 1 }, &branches);
		vec_each(branch, &branches) {
			const struct extent *source = code_extent_at(code, branch->source);

			if (code_marks(code, branch->source) == MARK_INSIDE ||
			    (!branch->is_call && body_marks(body, branch->source)))
				continue;
			if (branch->is_call)
				is_complete &= add_caller(points, code, branch->source, i);
			else if (!source || functions.count == TAIL_CALLERS_MAX)
				is_complete = false;
			else if (!has_address(&functions, source->range.start))
				vec_push(&functions, source->range.start);
		}
	}
	vec_free(&functions);
	vec_free(&branches);
	return is_complete;
}

static void add_exit(struct points *points, const struct body *body, const struct body_exit *exit,
		     enum gate gate, bool may_defer)
{
	const struct body_part *part = &body->parts.items[exit->part];
	struct point *point =
		add_branch(points, exit->kind == EXIT_RETURN ? POINT_RETURN : POINT_TAIL_JUMP, gate,
			   &exit->instruction);

	point->distance = part->distance;
	point->defers_to_callers = may_defer;
	if (exit->kind != EXIT_POINTER || exit->instruction.pointer.adds_load_bias)
		return;
	point->has_pointer = true;
	point->pointer = exit->instruction.pointer;
	point->inside[0] = part->extent.range;
	point->inside[1] = body->parts.items->extent.range;
	// A jump to the start of either is a new call.
	for (size_t i = 0; i < LENGTH(point->inside); i++)
		point->inside[i] = (struct address_range){ point->inside[i].start + 1,
							   point->inside[i].size - 1 };
}

// A call that is left to its caller must not start again in the same frame, as that would take its
// place. It could if the function jumps through a pointer, and a pointer may lead back to it.
static bool may_defer(struct code *code, const struct body_exit *exit, uint64_t entry)
{
	return exit->kind == EXIT_IMPORT ||
	       ((exit->kind == EXIT_POINTER || exit->kind == EXIT_TOO_FAR) &&
		!references_may_point_to(code, entry));
}

void points_at_returns(struct points *points, struct code *code, uint64_t entry,
		       const address_list *cold_parts, const struct entry_needs *needs)
{
	bool remembers = false, needs_callers = false, is_shared;
	struct address_range interior;
	struct body body;

	*points = (struct points){ 0 };
	body_read_with_tails(&body, code, entry, cold_parts);
	if (body.unknown_address)
		refuse(points, "its code cannot be told from data, or is not known,",
		       body.unknown_address);
	interior = body.parts.items->extent.range;
	// Assembly functions share their code, and then their returns.
	is_shared = interior.start != entry;
	interior = (struct address_range){ interior.start + 1, interior.size - 1 };
	is_shared = is_shared || range_has(interior, first_entered(code, &body, interior));
	vec_each(exit, &body.exits) {
		needs_callers |= may_defer(code, exit, entry);
		remembers |= exit->part || is_shared;
		points->may_end_early |= exit->kind != EXIT_RETURN && !may_defer(code, exit, entry);
	}
	if (needs_callers && !add_callers(points, code, &body, entry))
		points->may_end_early = true;
	remembers |= points->return_addresses.count > 0;
	vec_each(exit, &body.exits)
		add_exit(points, &body, exit,
			 exit->part || is_shared ? GATE_REQUIRE
			 : remembers		 ? GATE_FORGET
						 : GATE_OPEN,
			 points->return_addresses.count && may_defer(code, exit, entry));
	if (remembers)
		add_entry(points, code, &body, entry, needs)->gate = GATE_REMEMBER;
	drop_if_refused(points);
	body_free(&body);
}

void points_at_inlined_copy(struct points *points, struct code *code, uint64_t address)
{
	struct instruction instruction;

	*points = (struct points){ 0 };
	if (!find_armable(code, NULL,
			  vec_push(&points->list,
				   (struct point){ .kind = POINT_INLINED, .address = address }),
			  &instruction))
		refuse(points, NOT_ARMABLE, address);
	drop_if_refused(points);
}

void points_free(struct points *points)
{
	vec_free(&points->list);
	vec_free(&points->return_addresses);
}

bool ifunc_candidates(const struct code *code, uint64_t resolver, address_list *candidates)
{
	struct address_range range = code_extent_from(code, resolver).range;
	struct instruction instruction;
	uint64_t pages[64] = { 0 };
	bool is_complete = true;

	for (uint64_t at = resolver; range_has(range, at); at += instruction.size) {
		const struct extent *extent;
		uint64_t given;

		if (!code_decode(code, at, &instruction))
			return false;
		given = instruction_address_given(&instruction, pages);
		// In a file that can be loaded anywhere, a constant is no address.
		if (instruction.gives == GIVES_CONSTANT && code->image->header.e_type == ET_EXEC)
			given = instruction.given;
		extent = code_extent_at(code, given);
		if (extent && extent->range.start == given && !has_address(candidates, given))
			vec_push(candidates, given);
		// That is how glibc asks the dynamic linker for a function of the vDSO.
		if (instruction.flow == FLOW_CALL && instruction.is_indirect)
			is_complete = false;
	}
	return is_complete && candidates->count;
}
