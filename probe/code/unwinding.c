#include "code/unwinding.h"

#include "code/placing.h"

#include <string.h>

enum { EPILOGUE_INSTRUCTIONS_MAX = 6 };

enum way {
	SWITCHES_STACK,	 // it loads the stack pointer, and jumps
	CALLS_SWITCHER,	 // or a function that it calls does
	IS_CALLED_AFTER, // the frame that has stopped the unwinding calls it
	ENDS_GOROUTINE,
};

static const struct unwinder {
	const char *name;
	enum way way;
} unwinders[] = {
	{ "_Unwind_RaiseException", SWITCHES_STACK },
	{ "_Unwind_Resume", SWITCHES_STACK },
	{ "_Unwind_Resume_or_Rethrow", SWITCHES_STACK },
	{ "_Unwind_ForcedUnwind", SWITCHES_STACK },
	// LLVM's unwinder switches in a function that has no name once it is stripped.
	{ "__cxa_begin_catch", IS_CALLED_AFTER },
	{ "longjmp", CALLS_SWITCHER },
	{ "siglongjmp", CALLS_SWITCHER },
	{ "__longjmp_chk", CALLS_SWITCHER },
	{ "runtime.deferreturn", IS_CALLED_AFTER },
	// The next goroutine may get the same descriptor.
	{ "runtime.Goexit", ENDS_GOROUTINE },
};

static const struct unwinder *unwinder_called(const char *name)
{
	for (size_t i = 0; i < LENGTH(unwinders); i++)
		if (*name == *unwinders[i].name && !strcmp(name, unwinders[i].name))
			return &unwinders[i];
	return NULL;
}

bool unwinding_is_among(const struct function_symbols *symbols)
{
	vec_each(symbol, &symbols->list)
		if (unwinder_called(symbol->name))
			return true;
	return false;
}

static void add_point(struct points *points, struct point point)
{
	point.kind = POINT_UNWIND;
	vec_each(earlier, &points->list)
		if (earlier->address == point.address)
			return;
	vec_push(&points->list, point);
}

static bool loads_stack_pointer(const struct code *code, const struct instruction *instruction)
{
	return instruction->flow == FLOW_NEXT && instruction->written != ALL_REGISTERS &&
	       instruction->written & REGISTER_BIT(code->set->stack_register);
}

// Adds a point at the address, if the code there leaves straight away.
static void add_if_leaving(struct points *points, const struct code *code, uint64_t address)
{
	struct point point = { .address = address };
	struct instruction instruction;

	if (!code_decode(code, address, &instruction) || !instruction.can_be_armed)
		return;
	point.is_emulated = instruction.is_emulated;
	for (int i = 0; instruction.flow == FLOW_NEXT; i++) {
		point.stack_growth -= instruction.stack_growth;
		if (i == EPILOGUE_INSTRUCTIONS_MAX || loads_stack_pointer(code, &instruction) ||
		    !code_decode(code, instruction.address + instruction.size, &instruction))
			return;
	}
	if (instruction.flow == FLOW_JUMP)
		point.stack_growth -= pushed_by_call(code->set);
	if (instruction.flow == FLOW_RETURN ||
	    (instruction.flow == FLOW_JUMP && instruction.is_indirect))
		add_point(points, point);
}

static bool is_entry_of(const struct function_symbols *symbols, const char *name, uint64_t address)
{
	vec_each(symbol, &symbols->list)
		if (symbol->range.start == address && !strcmp(symbol->name, name))
			return true;
	return false;
}

static void add_within(struct points *points, struct code *code,
		       const struct function_symbols *symbols, uint64_t entry, enum way way)
{
	const struct extent *extent = code_extent_at(code, entry);
	struct instruction instruction;

	for (uint64_t address = entry; extent && range_has(extent->range, address); address++) {
		if (!starts_instruction(code_marks(code, address)) ||
		    !code_decode(code, address, &instruction))
			continue;
		if (way != ENDS_GOROUTINE && loads_stack_pointer(code, &instruction) &&
		    starts_instruction(code_marks(code, address + instruction.size)))
			add_if_leaving(points, code, address + instruction.size);
		if (instruction.flow != FLOW_CALL || instruction.is_indirect)
			continue;
		if (way == CALLS_SWITCHER)
			add_within(points, code, symbols, instruction.target, SWITCHES_STACK);
		else if (way == ENDS_GOROUTINE && instruction.can_be_armed &&
			 is_entry_of(symbols, "runtime.goexit1", instruction.target))
			add_point(points, (struct point){ .address = address,
							  .is_emulated = instruction.is_emulated,
							  .ends_all_calls = true });
	}
}

static void add_entry(struct points *points, struct code *code, uint64_t entry)
{
	struct points own;

	points_at_entry(&own, code, entry, &(struct needs){ .markers = &(address_list){ 0 } });
	// It does no harm that Go may come here twice.
	if (own.list.count) {
		own.list.items->gate = GATE_OPEN;
		add_point(points, *own.list.items);
	}
	points_free(&own);
}

void points_at_unwinding(struct points *points, struct code *code,
			 const struct function_symbols *symbols)
{
	*points = (struct points){ 0 };
	vec_each(symbol, &symbols->list) {
		const struct unwinder *unwinder = unwinder_called(symbol->name);

		if (unwinder && unwinder->way == IS_CALLED_AFTER)
			add_entry(points, code, symbol->range.start);
		else if (unwinder)
			add_within(points, code, symbols, symbol->range.start, unwinder->way);
	}
}
