// Where a file's global and thread-local variables are at run time.
#pragma once

#include "dwarf/state.h"

// The dynamic linker may bind a library's exported variable to a copy in the program, so this goes
// through the global offset table where the file's own code does.
const struct term *globals_address(struct debug_info *info, uint64_t address);

struct data_symbol {
	const struct term *address;
	uint64_t size; // 0 if it is not known
	bool is_thread_local;
};

// The variable that the code at `site` means by this symbol. It may be another file's.
bool globals_find_symbol(struct debug_info *info, const char *name, uint64_t site,
			 struct data_symbol *found);
