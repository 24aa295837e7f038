// An ELF symbol table indexed by name, and the ways to tell which symbol a site means when several
// have the same name. Such symbols are called duplicates here.
#pragma once

#include "elf/image.h"

#include <uthash.h>

// Source files are numbered from 1, by the STT_FILE symbols that stand before their statics.
enum { SOURCE_FILE_NONE };

struct symbol {
	uint64_t value, size;
	uint64_t got_entry; // the address of its entry in the global offset table, or 0
	uint8_t type;	    // STT_
	bool is_defined, is_absolute, has_duplicates;
	struct symbol_scope {
		struct symbol *first; // of this name
		size_t source_file;
	} scope;
	bool shares_scope; // a duplicate is in the same source file
	// Kept in the first symbol of a name: which duplicate the last scanned unit or function
	// refers to.
	struct reference {
		const void *from;	     // the DWARF unit or the function
		const struct symbol *symbol; // NULL if it refers to several
	} by_debug_info, by_code;
	UT_hash_handle hh; // in by_name if it is the first of its name, else in by_scope
};

struct symbol_range {
	struct address_range range;
	struct symbol *symbol;
};

struct symbol_table {
	const struct image *image;
	struct symbol *symbols, *by_name, *by_scope;
	size_t count;
	// Linkers turn hidden globals into local symbols, which look like statics. GNU ld lists
	// them under a source file without a name, so there every other local is certainly a
	// static. lld leaves them among the statics of their file. gold appends them to those of
	// the last file, which is therefore doubtful.
	bool statics_are_certain;
	size_t doubtful_source_file;
	VEC(struct symbol_range) functions, variables, thread_locals; // sorted, on first use
	bool is_indexed_by_address;
	// The DWARF unit and the function that were scanned last, and what else the scans found.
	const void *scanned_unit, *scanned_function;
	bool unit_lists_variables, function_mixes_files;
	size_t function_source_file;
};

// An `elf` that is NULL, or has no such table, gives an empty one.
struct symbol_table *symbol_table_read(const struct image *image, Elf *elf, GElf_Word type);
void symbol_table_free(struct symbol_table *table);
// The first symbol of that name, or NULL.
struct symbol *symbol_table_find(const struct symbol_table *table, const char *name, size_t length);
// Returns the source file's symbol with the name of `first`, or NULL if it has none or several.
// `exists` tells those two cases apart.
const struct symbol *symbol_table_in_scope(const struct symbol_table *table, struct symbol *first,
					   size_t source_file, bool *exists);
// Reads a relocation of either form. One without an addend gets 0.
bool relocation_read(Elf_Data *data, int index, GElf_Rela *relocation);
// For the dynamic table: fills in each symbol's `got_entry`.
void symbol_table_read_got_entries(struct symbol_table *table);

// The address ranges of the DWARF compilation units of `elf`, which may be NULL.
struct source_units *source_units_read(Elf *elf);
void source_units_free(struct source_units *units);

// Whether the symbol is surely a static of another source file than the code at `site`.
bool symbol_is_out_of_reach(struct symbol_table *table, const struct symbol *symbol, uint64_t site);

// Each returns the symbol with the name of `first` that code at `site` means, or NULL if it cannot
// be sure.
const struct symbol *symbol_by_source_file(struct symbol_table *table, struct symbol *first,
					   uint64_t site);
const struct symbol *symbol_by_debug_info(struct symbol_table *table, struct symbol *first,
					  uint64_t site, struct source_units *units);
const struct symbol *symbol_by_code(struct symbol_table *table, struct symbol *first,
				    uint64_t site);
