#include "code/stand_ins.h"

#include "code/body.h"
#include "code/references.h"

#include <dwarf.h>

enum { PASSED_MAX = 12, INSTRUCTION_MAX = 15, BRANCHES_MAX = 2 };
enum { FRAME_POINTER = 4, DWARF_FRAME_POINTER = 6 }; // %rbp, in pt_regs and in DWARF

_Static_assert(1 << BRANCHES_MAX == STAND_INS_MAX, "each way has one");

struct walk {
	const struct stand_in_search *search;
	uint64_t site;
	const struct extent *extent;
	struct stand_ins found;
};

// Whether direct jumps are all that leads into the code, as far as it shows that by itself.
static bool has_only_direct_jumps(const struct code *code, const struct extent *extent)
{
	struct body body;
	bool has_only;

	body_read(&body, code, extent->range.start);
	has_only = !body.unknown_address && !body.parts.items->has_hidden_targets;
	body_free(&body);
	return has_only;
}

// A part that was split off a function has that one's frame from its start, and may be in its jump
// tables. The part's own jumps show which function that is.
static bool is_entered_directly(struct code *code, const struct extent *extent)
{
	const struct extent *function = NULL, *other;
	struct instruction jump;

	if (!has_only_direct_jumps(code, extent))
		return false;
	if (!code_has_frame(code, extent->range.start))
		return true;
	for (uint64_t at = extent->range.start; range_has(extent->range, at); at += jump.size) {
		if (!code_decode(code, at, &jump))
			return false;
		if (jump.flow != FLOW_JUMP || range_has(extent->range, jump.target) ||
		    (other = code_extent_at(code, jump.target)) == function)
			continue;
		if (!other || !has_only_direct_jumps(code, other))
			return false;
		function = other;
	}
	return function;
}

// Counts those that come from outside the range.
static size_t count_far_jumps(struct code *code, uint64_t address, struct address_range near)
{
	branch_list branches = { 0 };
	size_t count = 0;

	references_to(code, (struct address_range){ address, 1 }, &branches);
	vec_each(branch, &branches) {
		uint8_t marks = code_marks(code, branch->source);

		// A branch with a prefix is found at its second byte.
		count += !range_has(near, branch->source) &&
			 (!marks || marks & MARK_START ||
			  code_marks(code, branch->source - 1) & MARK_START);
	}
	vec_free(&branches);
	return count;
}

static bool is_jump_target(struct code *code, uint64_t address)
{
	return code_marks(code, address) & MARK_TARGET ||
	       count_far_jumps(code, address, (struct address_range){ 0 });
}

// Whether a single jump is all that leads to the address.
static bool has_one_way_in(const struct walk *walk, uint64_t address)
{
	struct address_range range = walk->extent->range;
	struct code *code = walk->search->code;
	struct instruction instruction;
	bool runs_on = true;
	size_t ways = 0;

	for (uint64_t at = range.start; range_has(range, at); at += instruction.size) {
		if (!code_decode(code, at, &instruction))
			return false;
		ways += (at == address && runs_on) + (instruction.target == address);
		runs_on |= !instruction.is_padding || code_marks(code, at) & MARK_TARGET;
		runs_on &=
			instruction.flow < FLOW_JUMP || instruction.condition.kind != WHEN_ALWAYS;
	}
	return ways == 1 && range_has(range, address) && !count_far_jumps(code, address, range);
}

static bool has_frame_pointer(const struct code *code, uint64_t address)
{
	Dwarf_Frame *frame;
	Dwarf_Op *cfa;
	size_t count;
	bool has_one;

	if (!code->cfi || dwarf_cfi_addrframe(code->cfi, address, &frame))
		return false;
	has_one = !dwarf_frame_cfa(frame, &cfa, &count) && count == 1 && cfa->atom == DW_OP_bregx &&
		  cfa->number == DWARF_FRAME_POINTER;
	free(frame);
	return has_one;
}

// Such a store may release a lock, and another thread's hit could then overtake one from before it.
static bool stores_outside_frame(const struct code *code, const struct instruction *instruction)
{
	return instruction->stores == STORES_ANYWHERE &&
	       !(instruction->read_through == REGISTER_BIT(FRAME_POINTER) &&
		 has_frame_pointer(code, instruction->address));
}

// A store's size is not always known, but it reaches only upwards.
static bool may_change_what_is_read(const struct stand_in_needs *needs,
				    const struct instruction *instruction)
{
	const struct move_end *to = &instruction->move.to;
	bool is_above = needs->memory == READS_AT_BASE && to->is_memory &&
			to->reg == (int8_t)needs->base && to->offset >= needs->end_offset;

	return needs->memory != READS_NOTHING &&
	       (instruction->stack_growth || (instruction->stores && !is_above));
}

static bool can_be_passed(const struct stand_in_search *search,
			  const struct instruction *instruction)
{
	uint64_t written = instruction->written;

	if (instruction->stack_growth)
		written |= REGISTER_BIT(search->code->set->stack_register);
	// One that is not understood may be a system call, but none of those can be armed.
	return instruction->flow == FLOW_NEXT &&
	       (written != ALL_REGISTERS || instruction->can_be_armed) &&
	       !(written & search->needs.registers) &&
	       !may_change_what_is_read(&search->needs, instruction);
}

static bool is_taken(const struct walk *walk, uint64_t address)
{
	return walk->search->is_taken(walk->search->context, address);
}

static bool has_site_in_the_way(const struct walk *walk, uint64_t address)
{
	return !walk->search->needs.may_pass_sites && is_taken(walk, address);
}

static bool may_enter(const struct walk *walk, uint64_t address)
{
	return range_has(walk->extent->range, address) &&
	       llabs((int64_t)(address - walk->site)) < walk->search->needs.reach &&
	       !has_site_in_the_way(walk, address);
}

// An empty destructor is such a function: it has no branch, and leaves the stack alone.
static bool calls_passable_leaf(const struct walk *walk, const struct instruction *call)
{
	const struct stand_in_search *search = walk->search;
	uint64_t address = call->target;
	struct instruction passed;

	if (call->flow != FLOW_CALL || call->is_indirect || search->needs.memory != READS_NOTHING)
		return false;
	for (int count = 0; count < PASSED_MAX && code_decode(search->code, address, &passed);
	     count++, address += passed.size) {
		// The other kind of return pops arguments too.
		if (passed.flow == FLOW_RETURN)
			return passed.can_be_armed;
		if (!can_be_passed(search, &passed) || has_site_in_the_way(walk, address) ||
		    passed.stack_growth || passed.stores == STORES_ON_STACK ||
		    passed.written & REGISTER_BIT(search->code->set->stack_register))
			return false;
	}
	return false;
}

static bool try_address(struct walk *walk, uint64_t address)
{
	if (is_taken(walk, address) || !walk->search->has_room(walk->search->context, address))
		return false;
	walk->found.addresses[walk->found.count++] = address;
	return true;
}

// Returns whether each way on from the address has got a stand-in.
static bool walk_forward(struct walk *walk, uint64_t address, unsigned branches)
{
	const struct stand_in_search *search = walk->search;
	struct instruction passed;

	for (int count = 0; !try_address(walk, address); count++) {
		if (count == PASSED_MAX || !code_decode(search->code, address, &passed))
			return false;
		address += passed.size;
		if (!may_enter(walk, address) || is_jump_target(search->code, address))
			return false;
		if (branches && passed.flow == FLOW_JUMP && passed.condition.kind == WHEN_BITS)
			return has_one_way_in(walk, passed.target) &&
			       may_enter(walk, passed.target) &&
			       walk_forward(walk, address, branches - 1) &&
			       walk_forward(walk, passed.target, branches - 1);
		if (!can_be_passed(search, &passed) ||
		    (search->needs.order && stores_outside_frame(search->code, &passed)))
			return false;
	}
	return true;
}

static bool decode_before(struct code *code, uint64_t address, struct instruction *instruction)
{
	uint64_t start = address - 1;

	while (address - start < INSTRUCTION_MAX && !(code_marks(code, start) & MARK_START))
		start--;
	return starts_instruction(code_marks(code, start)) &&
	       code_decode(code, start, instruction) && start + instruction->size == address;
}

static bool walk_back(struct walk *walk, uint64_t address)
{
	struct code *code = walk->search->code;
	struct instruction passed;

	for (int count = 0; !try_address(walk, address); count++) {
		if (count == PASSED_MAX || is_jump_target(code, address) ||
		    !decode_before(code, address, &passed) ||
		    !(can_be_passed(walk->search, &passed) || calls_passable_leaf(walk, &passed)) ||
		    !may_enter(walk, passed.address))
			return false;
		address = passed.address;
	}
	return true;
}

struct stand_ins stand_ins_find(const struct stand_in_search *search, uint64_t site)
{
	struct walk walk = { .search = search,
			     .site = site,
			     .extent = code_extent_at(search->code, site) };
	bool is_found = walk.extent && is_entered_directly(search->code, walk.extent) &&
			(walk_forward(&walk, site, 0) || walk_back(&walk, site) ||
			 (search->needs.may_branch && walk_forward(&walk, site, BRANCHES_MAX)));

	return is_found ? walk.found : (struct stand_ins){ 0 };
}
