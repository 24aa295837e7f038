// An IFUNC has a resolver, which picks one of several functions when the file is loaded.
#include "code/placing.h"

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
		if (extent && extent->range.start == given && !address_list_has(candidates, given))
			vec_push(candidates, given);
		// That is how glibc asks the dynamic linker for a function of the vDSO.
		if (instruction.flow == FLOW_CALL && instruction.is_indirect)
			is_complete = false;
	}
	return is_complete && candidates->count;
}
