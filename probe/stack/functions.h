// The functions of an ELF symbol table, by address.
#pragma once

#include "common/memory.h"

#include <gelf.h>

struct function {
	uint64_t start, end;
	const char *name; // as the file has it; lives as long as the Elf
	bool is_local, is_sized;
};

typedef VEC(struct function) function_list;

// Fills the empty list from the table of this type, SHT_SYMTAB or SHT_DYNSYM, and returns whether
// that gave any. `elf` may be NULL.
bool functions_read(function_list *functions, Elf *elf, Elf64_Word type);
// NULL if no function covers the link-time address.
const char *functions_find(const function_list *functions, uint64_t address);
