// Places the points at which a function's calls end.
#include "code/placing.h"
#include "code/references.h"

enum { CALLERS_MAX = 32, TAIL_CALLERS_MAX = 16, CHEAP_CALLERS_MAX = 8 };

static bool add_caller(struct points *points, struct code *code, uint64_t call)
{
	struct instruction instruction;

	if (points->return_addresses.count == CALLERS_MAX ||
	    !starts_instruction(code_marks(code, call)) || !code_decode(code, call, &instruction) ||
	    !caller_points_add(&points->callers, code, call + instruction.size))
		return false;
	vec_push(&points->return_addresses, call + instruction.size);
	return true;
}

// Adds the points around each direct call to the function, or to one that jumps to it, so that no
// thread has to wait for them. Returns whether it can return to no other place.
static bool add_callers(struct points *points, struct code *code, uint64_t entry)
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

			if (code_marks(code, branch->source) == MARK_INSIDE)
				continue;
			if (branch->is_call)
				is_complete &= add_caller(points, code, branch->source);
			else if (!source || functions.count == TAIL_CALLERS_MAX)
				is_complete = false;
			else if (!address_list_has(&functions, source->range.start))
				vec_push(&functions, source->range.start);
		}
	}
	vec_free(&functions);
	vec_free(&branches);
	return is_complete;
}

// Adds a point that only a return from this call can reach.
static bool add_exclusive_caller(struct points *points, struct code *code, uint64_t call,
				 const struct needs *needs)
{
	struct point *point = vec_push(&points->list, (struct point){ .kind = POINT_CALLER });
	struct instruction instruction;
	struct point first;

	if (!starts_instruction(code_marks(code, call)) ||
	    code_extent_at(code, call)->has_jump_table || !code_decode(code, call, &instruction))
		return false;
	point->address = call + instruction.size;
	first = *point;
	if (code_marks(code, point->address) != MARK_START ||
	    !point_find_armable(code, NULL, point, &instruction) ||
	    point->changed_registers & needs->registers ||
	    may_be_entered(
		    code, NULL,
		    (struct address_range){ first.address, point->address + 1 - first.address }))
		return false;
	first = *point;
	point_slide(code, NULL, needs, point, instruction);
	// The return address must still be in its place.
	if (point->stack_growth)
		*point = first;
	return !point->stack_growth;
}

// The x86 kernel single-steps a return, but often emulates something soon behind the call. That
// serves as well if a few direct calls are the only way into the function.
static bool end_at_callers(struct points *points, struct code *code, const struct body *body,
			   uint64_t entry, const struct needs *needs)
{
	bool is_complete = !code_is_go(code, entry), is_cheaper = false, is_stepped = false;
	branch_list branches = { 0 };

	vec_each(exit, &body->exits)
		is_stepped |= !exit->instruction.is_emulated;
	if (is_stepped)
		references_to(code, (struct address_range){ entry, 1 }, &branches);
	vec_each(branch, &branches) {
		bool is_loop = !branch->is_call &&
			       range_has(body->parts.items->extent.range, branch->source);

		if (!is_complete || is_loop || code_marks(code, branch->source) == MARK_INSIDE)
			continue;
		is_complete = branch->is_call && points->list.count < CHEAP_CALLERS_MAX &&
			      add_exclusive_caller(points, code, branch->source, needs);
		is_cheaper |= is_complete && points->list.items[points->list.count - 1].is_emulated;
	}
	vec_free(&branches);
	if (!is_complete || !is_cheaper || references_may_point_to(code, entry))
		points->list.count = 0;
	return points->list.count;
}

// A jump to its start is a new call.
static struct address_range interior_of(const struct body_part *part)
{
	return (struct address_range){ part->extent.range.start + 1, part->extent.range.size - 1 };
}

static void add_exit(struct points *points, const struct body *body, const struct body_exit *exit,
		     enum gate gate)
{
	const struct body_part *part = &body->parts.items[exit->part];
	bool is_return = exit->kind == EXIT_RETURN;
	struct point *point = points_add_branch(points, is_return ? POINT_RETURN : POINT_TAIL_JUMP,
						is_return ? gate : GATE_DEFER, &exit->instruction);

	point->distance = part->distance;
	if (exit->kind == EXIT_POINTER) {
		point->has_pointer = true;
		point->pointer = exit->instruction.pointer;
		point->inside[0] = interior_of(part);
		point->inside[1] = interior_of(body->parts.items);
	}
}

static bool add_early_exit(struct points *points, struct code *code, const struct body *body,
			   const struct body_exit *exit, enum gate gate, const struct needs *needs)
{
	return needs && !needs->is_patched && gate != GATE_REQUIRE && exit->kind == EXIT_RETURN &&
	       !exit->instruction.is_emulated && !code_is_go(code, exit->instruction.address) &&
	       points_add_early_return(points, code, body, needs,
				       (struct point){ .kind = POINT_RETURN,
						       .gate = gate,
						       .address = exit->instruction.address });
}

static void end_at_exits(struct points *points, struct code *code, const struct body *body,
			 uint64_t entry, const struct needs *needs, const struct needs *at_span_end)
{
	// Assembly functions share their code, and then their returns.
	bool is_shared = body->parts.items->extent.range.start != entry ||
			 may_be_entered(code, body, interior_of(body->parts.items));
	bool remembers = false;

	if (body->unknown_address)
		points_refuse(points, "its code is not known, or cannot be told from data",
			      body->unknown_address);
	vec_each(exit, &body->exits) {
		points->may_defer |= exit->kind != EXIT_RETURN;
		remembers |= exit->part || is_shared || points->may_defer;
	}
	if (points->may_defer)
		points->has_all_callers = add_callers(points, code, entry) && !is_shared;
	vec_each(exit, &body->exits) {
		enum gate gate = exit->part || is_shared ? GATE_REQUIRE
				 : remembers		 ? GATE_FORGET
							 : GATE_OPEN;

		if (!add_early_exit(points, code, body, exit, gate, at_span_end))
			add_exit(points, body, exit, gate);
	}
	if (remembers)
		points_add_entry(points, code, body, entry, needs)->gate =
			points->may_defer ? GATE_EXPECT : GATE_REMEMBER;
	points_drop_if_refused(points);
}

void points_at_returns(struct points *points, struct code *code, uint64_t entry,
		       const address_list *cold_parts, const struct needs *at_entry,
		       const struct needs *at_span_end)
{
	struct body body;

	*points = (struct points){ 0 };
	body_read_with_tails(&body, code, entry, cold_parts);
	points->has_tail_calls = body.parts.count > 1;
	vec_each(exit, &body.exits)
		points->has_tail_calls |= exit->kind != EXIT_RETURN;
	if (!at_span_end || !end_at_callers(points, code, &body, entry, at_span_end))
		end_at_exits(points, code, &body, entry, at_entry, at_span_end);
	points->never_returns = !points->list.count && !points->obstacle;
	body_free(&body);
}
