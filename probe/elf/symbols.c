#include "elf/symbols.h"

#include "elf/debug_file.h"
#include "elf/symbol_table.h"

#include <string.h>

// The symbol tables, in the order in which they are searched.
enum { TABLE_OWN, TABLE_DEBUG, TABLE_DYNAMIC, TABLE_COUNT };

enum { ARM64_THREAD_HEADER_SIZE = 16 };

struct symbols {
	const struct image *image;
	char *path;
	char *debug_complaint; // about a debug file that could not be used
	int root, debug_fd;
	Elf *debug_elf;
	struct symbol_table *tables[TABLE_COUNT];
	struct source_units *units;
	bool sought_debug_file, read_got_entries;
};

struct symbols *symbols_new(const struct image *image, const char *path, int root)
{
	struct symbols symbols = {
		.image = image, .path = xstrdup(path), .root = root, .debug_fd = -1
	};

	return xmemdup(&symbols, sizeof symbols);
}

void symbols_free(struct symbols *symbols)
{
	for (size_t i = 0; i < TABLE_COUNT; i++)
		symbol_table_free(symbols->tables[i]);
	source_units_free(symbols->units);
	elf_end(symbols->debug_elf);
	close_pointee(&symbols->debug_fd);
	free(symbols->debug_complaint);
	free(symbols->path);
	free(symbols);
}

static Elf *debug_elf(struct symbols *symbols)
{
	if (!symbols->sought_debug_file) {
		symbols->sought_debug_file = true;
		symbols->debug_fd = debug_file_search(symbols->image->elf, symbols->path,
						      symbols->root, &symbols->debug_complaint);
		if (symbols->debug_fd >= 0)
			symbols->debug_elf = elf_begin(symbols->debug_fd, ELF_C_READ, NULL);
	}
	return symbols->debug_elf;
}

static struct symbol_table *table(struct symbols *symbols, int which)
{
	if (!symbols->tables[which])
		symbols->tables[which] = symbol_table_read(
			symbols->image,
			which == TABLE_DEBUG ? debug_elf(symbols) : symbols->image->elf,
			which == TABLE_DYNAMIC ? SHT_DYNSYM : SHT_SYMTAB);
	return symbols->tables[which];
}

static struct source_units *units(struct symbols *symbols)
{
	Elf *own = symbols->image->elf;

	if (!symbols->units)
		symbols->units = source_units_read(
			image_section(own, ".debug_info") ? own : debug_elf(symbols));
	return symbols->units;
}

static const char *find(struct symbols *symbols, const char *name, size_t length, uint64_t site,
			const struct symbol **found)
{
	static const char alias[] = "$local";
	const size_t alias_length = sizeof alias - 1;

	// clang calls a global ".Lname$local" where it binds to the definition in this file.
	if (length > alias_length + 2 && !strncmp(name, ".L", 2) &&
	    !memcmp(name + length - alias_length, alias, alias_length))
		return find(symbols, name + 2, length - alias_length - 2, site, found);
	// Every source file has its own .LC0, and the few that survive linking may be another's.
	if (length > 2 && !strncmp(name, ".L", 2))
		return "it is at a label of the compiler's, which the linker does not keep";
	for (int which = 0; which < TABLE_COUNT; which++) {
		struct symbol_table *symbol_table = table(symbols, which);
		struct symbol *first = symbol_table_find(symbol_table, name, length);

		if (!first)
			continue;
		if (!first->has_duplicates && symbol_is_out_of_reach(symbol_table, first, site))
			return "the linker has dropped its symbol";
		*found = first->has_duplicates ? symbol_by_source_file(symbol_table, first, site)
					       : first;
		if (!*found)
			*found = symbol_by_debug_info(symbol_table, first, site, units(symbols));
		if (!*found)
			*found = symbol_by_code(symbol_table, first, site);
		if (!*found)
			return "several source files have a symbol of that name; build with -g";
		return (*found)->is_defined ? NULL : "its symbol is in another file";
	}
	if (symbols->debug_elf)
		return "its symbol is neither in the file nor in its debug file";
	return symbols->debug_complaint
		       ?: "its symbol is not in the file; install the debug symbols";
}

static bool is_program(const struct image *image)
{
	const Elf_Data *data = image_section_data(image_section_of_type(image->elf, SHT_DYNAMIC));
	GElf_Dyn entry;
	bool has_soname = false;

	if (image->header.e_type == ET_EXEC)
		return true;
	for (int i = 0; gelf_getdyn((Elf_Data *)data, i, &entry) && entry.d_tag != DT_NULL; i++) {
		if (entry.d_tag == DT_FLAGS_1 && entry.d_un.d_val & DF_1_PIE)
			return true;
		has_soname |= entry.d_tag == DT_SONAME;
	}
	return !has_soname && image_segment_of_type(image, PT_INTERP);
}

static const char *thread_offset(const struct image *image, enum symbol_use use, uint64_t *offset)
{
	const GElf_Phdr *block = image_segment_of_type(image, PT_TLS);

	// In a program, the linker rewrites code that looks up the file's thread-local block to use
	// the thread pointer instead. So there @dtpoff counts from the thread pointer, as @tpoff
	// does.
	if (!block || !is_program(image))
		return use == SYMBOL_MODULE_OFFSET ? NULL
						   : "only the dynamic linker knows where it is";

	uint64_t mask = MAX(block->p_align, 1) - 1;
	if (image->header.e_machine == EM_AARCH64)
		*offset += ARM64_THREAD_HEADER_SIZE +
			   ((block->p_vaddr - ARM64_THREAD_HEADER_SIZE) & mask);
	else
		*offset -= block->p_memsz + ((-block->p_vaddr - block->p_memsz) & mask);
	return NULL;
}

static const char *subtract_got(struct symbols *symbols, uint64_t site, struct quantity *result)
{
	static const char name[] = "_GLOBAL_OFFSET_TABLE_";
	const struct symbol *got;
	uint64_t address = find(symbols, name, sizeof name - 1, site, &got)
				   ? image_section_address(symbols->image, ".got.plt")
				   : got->value;

	*result = (struct quantity){ result->number - address, 0 };
	return address ? NULL : "the file has no global offset table";
}

static const char *find_got_entry(struct symbols *symbols, const char *name, size_t length,
				  struct quantity *result)
{
	struct symbol_table *dynamic = table(symbols, TABLE_DYNAMIC);
	const struct symbol *symbol = symbol_table_find(dynamic, name, length);

	if (!symbols->read_got_entries)
		symbol_table_read_got_entries(dynamic);
	symbols->read_got_entries = true;
	if (!symbol || !symbol->got_entry)
		return "the global offset table has no slot for it";
	*result = (struct quantity){ symbol->got_entry, 1 };
	return NULL;
}

const char *symbols_resolve(struct symbols *symbols, const char *name, size_t length,
			    enum symbol_use use, uint64_t site_address, struct quantity *result)
{
	bool wants_thread_local = use == SYMBOL_THREAD_OFFSET || use == SYMBOL_MODULE_OFFSET;
	const struct symbol *symbol;

	if (use == SYMBOL_GOT_SLOT)
		return find_got_entry(symbols, name, length, result);

	const char *why = find(symbols, name, length, site_address, &symbol);
	if (why)
		return why;
	if (symbol->type == STT_GNU_IFUNC)
		return "only the dynamic linker knows where it is";
	if ((symbol->type == STT_TLS) != wants_thread_local)
		return "its symbol is of another kind than the operand says";
	*result = (struct quantity){ symbol->value, !wants_thread_local && !symbol->is_absolute };
	if (wants_thread_local)
		return thread_offset(symbols->image, use, &result->number);
	return use == SYMBOL_FROM_GOT ? subtract_got(symbols, site_address, result) : NULL;
}

const struct symbol *symbols_find(struct symbols *symbols, const char *name, uint64_t site)
{
	const struct symbol *symbol = NULL;

	find(symbols, name, strlen(name), site, &symbol);
	return symbol;
}

bool image_thread_offset(const struct image *image, uint64_t *offset)
{
	return !thread_offset(image, SYMBOL_THREAD_OFFSET, offset);
}
