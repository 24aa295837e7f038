#include "dwarf/globals.h"

#include "dwarf/got_slots.h"
#include "dwarf/thread_locals.h"
#include "elf/symbol_table.h"
#include "elf/symbols.h"

#include <string.h>

const struct term *globals_address(struct debug_info *info, uint64_t address)
{
	vec_each(slot, got_slots_of(info))
		if (slot->kind == SLOT_ADDRESS && !slot->import && slot->target == address)
			return got_slot_read(info, slot);
	return term_address(&info->locations, address);
}

bool globals_find_symbol(struct debug_info *info, const char *name, uint64_t site,
			 struct data_symbol *found)
{
	const struct symbol *symbol = symbols_find(usdt_file_symbols(info->file), name, site);

	if (!symbol || (symbol->type != STT_OBJECT && symbol->type != STT_TLS) ||
	    symbol->is_absolute)
		return false;
	*found = (struct data_symbol){ NULL, symbol->size, symbol->type == STT_TLS };
	if (symbol->is_defined) {
		found->address = found->is_thread_local ? thread_local_address(info, symbol->value)
							: globals_address(info, symbol->value);
		return true;
	}
	vec_each(slot, got_slots_of(info)) {
		if (!slot->import || strcmp(slot->import, name) != 0)
			continue;
		if (slot->kind == SLOT_ADDRESS)
			found->address = got_slot_read(info, slot);
		if (slot->kind == SLOT_THREAD_OFFSET)
			found->address = thread_local_at_offset(info, got_slot_read(info, slot));
	}
	return found->address;
}
