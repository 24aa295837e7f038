// The kernel's functions: where each lies, and the number by which ftrace knows it.
#pragma once

#include "common/memory.h"

#include <stdint.h>

struct symbol {
	uint64_t address;
	const char *name;
};

struct traceable {
	const char *name;
	size_t number;
};

struct symbols {
	VEC(struct symbol) by_address;
	VEC(struct traceable) by_name;
	char *kallsyms, *functions; // hold the names
};

// Takes over the texts of /proc/kallsyms and available_filter_functions.
// The table is empty if the kernel hides its addresses.
void symbols_parse(struct symbols *symbols, char *kallsyms, char *functions);
// The last function that starts at or before the address, or NULL.
const struct symbol *symbols_holding(const struct symbols *symbols, uint64_t address);
// The function that has its ftrace call at the address, or NULL.
const struct symbol *symbols_entered_at(const struct symbols *symbols, uint64_t address);
// The traceable functions of this name, of which there are *count.
const struct traceable *symbols_named(const struct symbols *symbols, const char *name,
				      size_t *count);
void symbols_free(struct symbols *symbols);
