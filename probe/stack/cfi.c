#include "stack/cfi.h"

#include "common/memory.h"

#include <dwarf.h>

static struct frame_rule *rule_new(size_t saved_count)
{
	return xcalloc(1, sizeof(struct frame_rule) + saved_count * sizeof(struct recipe));
}

void cfi_rule_free(struct frame_rule *rule)
{
	if (!rule)
		return;
	free(rule->cfa.expression);
	for (size_t i = 0; i < rule->saved_count; i++)
		free(rule->saved[i].expression);
	free(rule);
}

static bool fits_offset(Dwarf_Word number)
{
	return (int64_t)number == (int32_t)number;
}

static bool keep_expression(struct recipe *recipe, const Dwarf_Op *ops, size_t count)
{
	if (count == 0 || count > UINT8_MAX)
		return false;
	recipe->expression = xmemdup(ops, count * sizeof *ops);
	recipe->expression_length = count;
	return true;
}

static bool read_cfa(struct frame_rule *rule, Dwarf_Frame *row, const struct arch *arch)
{
	Dwarf_Op *ops;
	size_t count;

	if (dwarf_frame_cfa(row, &ops, &count) != 0)
		return false;
	if (count != 1 || ops->atom != DW_OP_bregx || !fits_offset(ops->number2))
		return keep_expression(&rule->cfa, ops, count);
	rule->cfa = (struct recipe){ .column = ops->number, .offset = (int32_t)ops->number2 };
	return ops->number < arch->column_count;
}

static bool read_column(struct frame_rule *rule, Dwarf_Frame *row, uint8_t column,
			const struct arch *arch)
{
	Dwarf_Op room[3], *ops;
	struct recipe *recipe;
	size_t count;

	if (dwarf_frame_register(row, column, room, &ops, &count) != 0)
		return false;
	// Any other undefined register is left as it is, for libdw takes %rbx to be one by default.
	if (count == 0) {
		rule->is_outermost |= column == rule->return_column && ops;
		return true;
	}
	if (column == arch->sp && ops == room && count == 2 && ops[1].atom == DW_OP_stack_value)
		return true; // it is the CFA, as usual
	recipe = &rule->saved[rule->saved_count++];
	recipe->column = column;
	if (count == 2 && ops[0].atom == DW_OP_call_frame_cfa && ops[1].atom == DW_OP_plus_uconst &&
	    fits_offset(ops[1].number)) {
		recipe->offset = (int32_t)ops[1].number;
		return true;
	}
	rule->has_expressions = true;
	return keep_expression(recipe, ops, count);
}

struct frame_rule *cfi_rule_at(Dwarf_CFI *cfi, uint64_t address, const struct arch *arch)
{
	struct frame_rule *rule;
	Dwarf_Frame *row;
	bool is_usable;
	int column;

	if (!cfi || dwarf_cfi_addrframe(cfi, address, &row) != 0)
		return NULL;
	rule = rule_new(arch->column_count);
	column = dwarf_frame_info(row, NULL, NULL, &rule->is_signal);
	rule->return_column = column;
	is_usable = column >= 0 && column < arch->column_count && read_cfa(rule, row, arch);
	for (column = 0; is_usable && column < arch->column_count; column++)
		is_usable = read_column(rule, row, column, arch);
	free(row);
	if (is_usable)
		return xreallocarray(rule, 1,
				     sizeof *rule + rule->saved_count * sizeof *rule->saved);
	cfi_rule_free(rule);
	return NULL;
}

struct frame_rule *cfi_rule_for_trampoline(const struct arch *arch)
{
	struct frame_rule *rule = rule_new(arch->column_count);

	rule->cfa = (struct recipe){ .column = arch->sp, .offset = arch->signal_context_offset };
	rule->return_column = arch->pc;
	rule->is_signal = true;
	rule->saved_count = arch->column_count;
	for (uint8_t i = 0; i < arch->column_count; i++)
		rule->saved[i] = (struct recipe){ .column = i, .offset = i * arch->word_size };
	return rule;
}
