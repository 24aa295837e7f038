#include "code/callers.h"

#include "bpf/step.h"
#include "code/placing.h"
#include "code/references.h"

enum { LOOK_BACK_MAX = 16, STACK_WORDS_MAX = 1024 };

static bool decode_known(struct code *code, uint64_t address, struct instruction *instruction)
{
	return starts_instruction(code_marks(code, address)) &&
	       code_decode(code, address, instruction);
}

static bool keeps_result(const struct instruction_set *set, const struct instruction *instruction)
{
	uint64_t needed =
		REGISTER_BIT(set->result_registers[0]) | REGISTER_BIT(set->result_registers[1]) |
		REGISTER_BIT(set->stack_register) |
		(set->link_register == REGISTER_NONE ? 0 : REGISTER_BIT(set->link_register));

	return instruction->flow == FLOW_NEXT && !instruction->stack_growth &&
	       !(instruction->written & needed);
}

// The first instruction behind the call that can be armed, or a later one that is emulated; or 0. A
// nop may be a USDT probe, which must come after the return.
static uint64_t find_return_site(struct code *code, uint64_t return_address)
{
	struct instruction instruction;
	uint64_t found = 0;

	for (uint64_t address = return_address;
	     address - return_address <= RETURN_SITE_REACH &&
	     !(found && code_marks(code, address) & MARK_TARGET) &&
	     decode_known(code, address, &instruction);
	     address += instruction.size) {
		if (instruction.is_emulated)
			return address;
		if (instruction.can_be_armed && !found)
			found = address;
		if (!keeps_result(code->set, &instruction) ||
		    (found && (instruction.stores != STORES_NOTHING || instruction.is_padding ||
			       code_is_go(code, address))))
			break;
	}
	return found;
}

static bool leads_on(const struct instruction_set *set, const struct instruction *instruction)
{
	return instruction->flow == FLOW_CALL ||
	       ((instruction->flow == FLOW_NEXT || instruction->condition.kind != WHEN_ALWAYS) &&
		!(instruction->written & REGISTER_BIT(set->stack_register)));
}

// Finds an instruction that always runs on the way to the call, and prefers an emulated one.
static bool find_point_ahead(struct code *code, struct instruction instruction,
			     struct caller_point *point)
{
	int64_t words = 0;

	for (int i = 0; i < LOOK_BACK_MAX; i++) {
		if (instruction.is_emulated || (instruction.can_be_armed && !point->address)) {
			point->address = instruction.address;
			point->stack_words = words;
		}
		if (instruction.is_emulated ||
		    code_marks(code, instruction.address) & MARK_TARGET ||
		    instruction.address == code_extent_at(code, instruction.address)->range.start ||
		    !decode_before(code, NULL, instruction.address, &instruction) ||
		    !leads_on(code->set, &instruction) ||
		    (point->address && instruction.flow == FLOW_CALL))
			break;
		words += instruction.stack_growth / (int)sizeof(uint64_t);
		if (words < 0 || words > STACK_WORDS_MAX)
			break;
	}
	return point->address;
}

// After a longjmp, the return address is still on the stack of an x86 thread. A jump to the return
// site must then not pass for a return.
static void add_jumps_to(caller_point_list *points, struct code *code, struct address_range range)
{
	branch_list branches = { 0 };
	struct instruction jump;
	bool is_joined = false;

	for (uint64_t address = range.start; range_has(range, address); address++)
		is_joined |= code_marks(code, address) & MARK_TARGET;
	if (is_joined && pushed_by_call(code->set) && !code_is_go(code, range.start))
		references_to(code, range, &branches);
	vec_each(branch, &branches)
		if (code_extent_at(code, branch->source) == code_extent_at(code, range.start) &&
		    decode_known(code, branch->source, &jump) && jump.is_emulated)
			vec_push(points, (struct caller_point){ .address = jump.address });
	vec_free(&branches);
}

bool caller_points_add(caller_point_list *points, struct code *code, uint64_t return_address)
{
	bool is_go = code_is_go(code, return_address);
	uint64_t site = find_return_site(code, return_address);
	struct caller_point ahead = { .is_go = is_go };
	struct instruction call;

	// A signal handler returns to code that has no call, and that unwinders know by its bytes.
	if (!site || !decode_before(code, NULL, return_address, &call) || call.flow != FLOW_CALL ||
	    !find_point_ahead(code, call, &ahead))
		return false;
	vec_push(points, ahead);
	add_jumps_to(points, code,
		     (struct address_range){ return_address, site + 1 - return_address });
	vec_push(points,
		 (struct caller_point){ .address = site, .is_return_site = true, .is_go = is_go });
	return true;
}
