#include "stack/functions.h"

#include "elf/image.h"

#include <limits.h>
#include <string.h>

// Assembly often gives a function no size or no type. One without a size reaches to the next
// symbol in its section, which only a full table can tell.
static uint64_t function_end(Elf *elf, const GElf_Sym *symbol, bool table_is_full)
{
	int type = GELF_ST_TYPE(symbol->st_info);
	GElf_Shdr section;

	if (symbol->st_shndx == SHN_UNDEF ||
	    (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE))
		return 0;
	if (symbol->st_size)
		return symbol->st_value + symbol->st_size;
	if (!table_is_full || (type == STT_NOTYPE && GELF_ST_BIND(symbol->st_info) == STB_LOCAL) ||
	    !gelf_getshdr(elf_getscn(elf, symbol->st_shndx), &section) ||
	    !(section.sh_flags & SHF_EXECINSTR))
		return 0;
	return section.sh_addr + section.sh_size;
}

static uint64_t variable_end(Elf *elf, const GElf_Sym *symbol, bool table_is_full)
{
	(void)elf, (void)table_is_full;
	return symbol->st_shndx != SHN_UNDEF && symbol->st_shndx != SHN_ABS &&
			       GELF_ST_TYPE(symbol->st_info) == STT_OBJECT
		       ? symbol->st_value + symbol->st_size
		       : 0;
}

static int compare_starts(const void *left, const void *right)
{
	const struct function *a = left, *b = right;

	return (a->start > b->start) - (a->start < b->start);
}

// Of a function's aliases, people know `write` better than `__write` or `__GI___libc_write`.
static bool is_better_alias(const struct function *a, const struct function *b)
{
	enum { TELLING_LENGTH = 64 };
	size_t a_length = strnlen(a->name, TELLING_LENGTH),
	       b_length = strnlen(b->name, TELLING_LENGTH);

	if (a->is_sized != b->is_sized)
		return a->is_sized;
	if (a->is_local != b->is_local)
		return b->is_local;
	if ((*a->name == '_') != (*b->name == '_'))
		return *b->name == '_';
	return a_length < b_length;
}

// Keeps one name for each address, and none that lies within another function.
static void drop_aliases(function_list *functions)
{
	struct function *kept = functions->items;

	vec_each(function, functions) {
		if (function->start == kept->start) {
			if (is_better_alias(function, kept))
				*kept = *function;
		} else if (!kept->is_sized || function->start >= kept->end ||
			   (function->is_sized && function->end > kept->end)) {
			*++kept = *function;
		}
	}
	functions->count = kept + 1 - functions->items;
}

static bool read_table(function_list *functions, Elf *elf, Elf64_Word type,
		       uint64_t (*end_of)(Elf *, const GElf_Sym *, bool))
{
	GElf_Shdr header;
	Elf_Scn *section = image_section_of_type(elf, type);
	Elf_Data *table = gelf_getshdr(section, &header) ? elf_getdata(section, NULL) : NULL;
	Elf_Data *names = table ? elf_rawdata(elf_getscn(elf, header.sh_link), NULL) : NULL;
	const char *text = names ? names->d_buf : NULL;
	GElf_Sym symbol;

	if (!text || !names->d_size || text[names->d_size - 1])
		return functions->count;
	for (int i = 1; i < INT_MAX && gelf_getsym(table, i, &symbol); i++) {
		uint64_t end = end_of(elf, &symbol, type == SHT_SYMTAB);

		if (end > symbol.st_value && symbol.st_name < names->d_size && text[symbol.st_name])
			vec_push(functions,
				 (struct function){
					 .start = symbol.st_value,
					 .end = end,
					 .name = text + symbol.st_name,
					 .is_local = GELF_ST_BIND(symbol.st_info) == STB_LOCAL,
					 .is_sized = symbol.st_size > 0,
				 });
	}
	if (!functions->count)
		return false;
	qsort(functions->items, functions->count, sizeof *functions->items, compare_starts);
	drop_aliases(functions);
	return true;
}

bool functions_read(function_list *functions, Elf *elf, Elf64_Word type)
{
	return read_table(functions, elf, type, function_end);
}

bool functions_read_variables(function_list *variables, Elf *elf, Elf64_Word type)
{
	return read_table(variables, elf, type, variable_end);
}

const struct function *functions_find(const function_list *functions, uint64_t address)
{
	size_t low = 0, high = functions->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (functions->items[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low && address < functions->items[low - 1].end ? &functions->items[low - 1] : NULL;
}
