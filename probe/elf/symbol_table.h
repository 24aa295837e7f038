// One ELF symbol table by name, and the ways to tell which of several namesakes a site means.
#pragma once

#include "elf/image.h"

#include <uthash.h>

// Source files are numbered from 1, by the STT_FILE symbols that stand before their statics.
enum { SOURCE_FILE_NONE };

struct symbol {
	uint64_t value, size;
	uint64_t slot; // in the global offset table, or 0
	uint8_t type;  // STT_
	bool is_defined, is_absolute, has_namesakes;
	struct symbol_scope {
		struct symbol *first; // of this name
		size_t source_file;
	} scope;
	bool shares_scope; // with a namesake
	// In the first of a name: the namesake that the latest witness points to, if just one.
	struct testimony {
		const void *witness;
		const struct symbol *symbol;
	} by_debug_info, by_code;
	UT_hash_handle hh; // in by_name if it is the first of its name, else in by_scope
};

struct placed_symbol {
	struct address_range range;
	struct symbol *symbol;
};

struct symbol_table {
	const struct image *image;
	struct symbol *symbols, *by_name, *by_scope;
	size_t count;
	// bfd lists the globals that it has made local under a file without a name. lld leaves them
	// among the statics of their file, and gold appends them to those of the last one.
	bool statics_are_certain;
	size_t doubtful_source_file;
	VEC(struct placed_symbol) functions, variables, thread_locals; // sorted, on first use
	bool is_placed;
	const void *heard_unit, *heard_function; // the latest witnesses, and what else they tell:
	bool unit_lists_variables, function_mixes_files;
	size_t function_source_file;
};

// An `elf` that is NULL, or has no such table, gives an empty one.
struct symbol_table *symbol_table_read(const struct image *image, Elf *elf, GElf_Word type);
void symbol_table_free(struct symbol_table *table);
// The first symbol of that name, or NULL.
struct symbol *symbol_table_find(const struct symbol_table *table, const char *name, size_t length);
// The only namesake of `first` in the source file, or NULL; `exists` tells if there is any.
const struct symbol *symbol_table_in_scope(const struct symbol_table *table, struct symbol *first,
					   size_t source_file, bool *exists);
// For the dynamic table: fills in `slot`.
void symbol_table_read_slots(struct symbol_table *table);

// The address ranges of the DWARF compilation units of `elf`, which may be NULL.
struct source_units *source_units_read(Elf *elf);
void source_units_free(struct source_units *units);

// Whether the symbol is surely a static of another source file than the code at `site`.
bool symbol_is_out_of_reach(struct symbol_table *table, const struct symbol *symbol, uint64_t site);

// Each returns the namesake of `first` that code at `site` means, or NULL if it cannot be sure.
const struct symbol *symbol_by_source_file(struct symbol_table *table, struct symbol *first,
					   uint64_t site);
const struct symbol *symbol_by_debug_info(struct symbol_table *table, struct symbol *first,
					  uint64_t site, struct source_units *units);
const struct symbol *symbol_by_code(struct symbol_table *table, struct symbol *first,
				    uint64_t site);
