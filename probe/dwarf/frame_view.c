#include "dwarf/frame_view.h"

#include "elf/grammar.h"

const struct term *view_register(const struct frame_view *view, uint64_t column)
{
	const struct debug_place *place = view->place;
	location_pool *pool = &place->info->locations;
	const struct arch *arch = place->info->arch;

	if (view->why_no_frame)
		return term_unknown(pool, view->why_no_frame);
	if (!arch || column == arch->pc)
		return term_unknown(pool, WHY_UNSUPPORTED);
	if (column >= arch->column_count)
		return term_unknown(pool, WHY_VECTOR_REGISTER);

	uint8_t reg = arch->pt_regs_index[column];
	if (place->kind == PLACE_ENTRY && column == arch->sp)
		return term_add(pool, term_register(pool, reg), place->stack_growth);
	if (place->kind == PLACE_ENTRY && place->changed_registers >> reg & 1)
		return term_unknown(pool, "the function has overwritten it");
	return term_register(pool, reg);
}

bool view_operations(const struct frame_view *view, Dwarf_Attribute *attribute, Dwarf_Op **ops,
		     size_t *count)
{
	uint64_t address = view->place->address;
	Dwarf_Addr base, start, end;
	Dwarf_Block block;

	// Go writes blocks, which libdw refuses in DWARF 4. A short one reads as an expression
	// does.
	if (attribute->form == DW_FORM_block1 && !dwarf_formblock(attribute, &block) &&
	    block.length <= INT8_MAX)
		attribute->form = DW_FORM_exprloc;
	// gcc lists a state that lasts for no instruction with an empty range.
	for (ptrdiff_t next = 0;
	     view->is_at_start &&
	     (next = dwarf_getlocations(attribute, next, &base, &start, &end, ops, count)) > 0;)
		if (start == address || (start < address && address < end))
			return true;
	return dwarf_getlocation_addr(attribute, address, ops, count, 1) == 1;
}

Dwarf_Frame *view_frame_rules(const struct frame_view *view)
{
	struct debug_info *info = view->place->info;
	uint64_t address = view->place->address;
	Dwarf_Frame *rules;

	if (!info->has_tried_eh_frame && image_section(info->image->elf, ".eh_frame"))
		info->eh_frame = dwarf_getcfi_elf(info->image->elf);
	info->has_tried_eh_frame = true;
	return !dwarf_cfi_addrframe(info->eh_frame, address, &rules) ||
			       !dwarf_cfi_addrframe(dwarf_getcfi(info->data.own.dwarf), address,
						    &rules)
		       ? rules
		       : NULL;
}
