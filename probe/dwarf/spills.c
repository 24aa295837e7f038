#include "dwarf/spills.h"

#include "query/composite.h"

// No more of one value is passed in registers.
enum { SPILLED_MAX = 16 };

static size_t single_expression(Dwarf_Die *die, unsigned int name, Dwarf_Op **ops)
{
	Dwarf_Attribute attribute;
	size_t count;

	return dwarf_getlocation(dwarf_attr(die, name, &attribute), ops, &count) ? 0 : count;
}

static const struct term *register_on_entry(const struct frame_view *view, int reg)
{
	const struct arch *arch = view->place->info->arch;
	uint64_t column = 0;

	while (column < arch->column_count && arch->pt_regs_index[column] != reg)
		column++;
	return view_register(view, column);
}

const struct location *spill_find_source(const struct frame_view *view, Dwarf_Die *parameter,
					 const struct type *type)
{
	const struct debug_place *place = view->place;
	const struct arch *arch = place->info->arch;
	struct piece pieces[SPILLED_MAX];
	size_t count = 0, op_count;
	Dwarf_Op *base, *ops;
	struct diag_message why;
	int64_t size;
	bool is_address;

	if (place->kind != PLACE_ENTRY || !place->find_spill || arch != &arch_x86_64 ||
	    single_expression(view->function, DW_AT_frame_base, &base) != 1 ||
	    (base->atom != DW_OP_reg0 + arch->sp && base->atom != DW_OP_reg0 + arch->fp) ||
	    !(op_count = single_expression(parameter, DW_AT_location, &ops)) ||
	    ops->atom != DW_OP_fbreg)
		return NULL;
	is_address = op_count == 2 && ops[1].atom == DW_OP_deref;
	size = is_address ? arch->word_size
			  : diag_captured(&why, type_measure(type, arch->word_size));
	if (op_count != 1U + is_address || size > SPILLED_MAX)
		return NULL;
	for (int64_t at = 0; at < size;) {
		uint8_t stored = 0;
		int reg = place->find_spill(place, arch->pt_regs_index[base->atom - DW_OP_reg0],
					    (int64_t)(ops->number + at), &stored);

		if (stored)
			pieces[count++] =
				(struct piece){ at, stored, false, register_on_entry(view, reg) };
		at += stored ?: 1;
	}
	if (!count || (is_address && pieces->size != arch->word_size))
		return NULL;
	return is_address ? location_in_memory(&place->info->locations, pieces->term)
			  : location_of_pieces(&place->info->locations, pieces, count);
}
