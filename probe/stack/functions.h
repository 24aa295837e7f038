// The functions or the variables of ELF symbol tables, by address.
#pragma once

#include "common/memory.h"

#include <gelf.h>

struct function {
	uint64_t start, end;
	const char *name; // as the file has it; lives as long as the Elf
	bool is_local, is_sized;
};

typedef VEC(struct function) function_list;

// These add those in the table of this type, SHT_SYMTAB or SHT_DYNSYM, to the list, and return
// whether that has any. `elf` may be NULL.
bool functions_read(function_list *functions, Elf *elf, Elf64_Word type);
bool functions_read_variables(function_list *variables, Elf *elf, Elf64_Word type);
// NULL if none covers the link-time address.
const struct function *functions_find(const function_list *functions, uint64_t address);
