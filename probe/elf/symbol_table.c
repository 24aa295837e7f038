#include "elf/symbol_table.h"

#include <string.h>

enum { NAME_LENGTH_MAX = 4096 };

struct symbol *symbol_table_find(const struct symbol_table *table, const char *name, size_t length)
{
	struct symbol *first;

	HASH_FIND(hh, table->by_name, name, length, first);
	return first;
}

static struct symbol *find_in_scope(const struct symbol_table *table, struct symbol_scope scope)
{
	struct symbol *found = scope.first;

	if (found->scope.source_file != scope.source_file)
		HASH_FIND(hh, table->by_scope, &scope, sizeof scope, found);
	return found;
}

const struct symbol *symbol_table_in_scope(const struct symbol_table *table, struct symbol *first,
					   size_t source_file, bool *exists)
{
	const struct symbol *found =
		find_in_scope(table, (struct symbol_scope){ first, source_file });

	*exists = found;
	return found && !found->shares_scope ? found : NULL;
}

static void add_symbol(struct symbol_table *table, struct symbol *symbol, const char *name)
{
	size_t length = strcspn(name, "@"); // without its version
	struct symbol *first = symbol_table_find(table, name, length);

	symbol->scope.first = first ?: symbol;
	if (!first) {
		HASH_ADD_KEYPTR(hh, table->by_name, name, length, symbol);
		return;
	}

	struct symbol *same_scope = find_in_scope(table, symbol->scope);
	if (same_scope && same_scope->value == symbol->value)
		return;
	first->has_duplicates = true;
	if (same_scope)
		same_scope->shares_scope = true;
	else
		HASH_ADD(hh, table->by_scope, scope, sizeof symbol->scope, symbol);
}

static void add_symbols(struct symbol_table *table, Elf *elf, Elf_Data *data, size_t names)
{
	size_t source_files = 0, source_file = SOURCE_FILE_NONE;
	GElf_Sym entry;

	for (size_t i = 1; i < table->count && gelf_getsym(data, i, &entry); i++) {
		const char *name = elf_strptr(elf, names, entry.st_name) ?: "";
		int type = GELF_ST_TYPE(entry.st_info);
		// Linkers make hidden globals local, and list them among or after the statics.
		bool is_static = GELF_ST_BIND(entry.st_info) == STB_LOCAL &&
				 GELF_ST_VISIBILITY(entry.st_other) == STV_DEFAULT;

		if (type == STT_FILE) {
			source_file = *name ? ++source_files : SOURCE_FILE_NONE;
			table->statics_are_certain |= !*name;
		}
		if (type == STT_FILE || type == STT_SECTION || !*name ||
		    strnlen(name, NAME_LENGTH_MAX) == NAME_LENGTH_MAX)
			continue;
		table->symbols[i] = (struct symbol){
			.value = entry.st_value,
			.size = entry.st_size,
			.type = type,
			.is_defined = entry.st_shndx != SHN_UNDEF,
			.is_absolute = entry.st_shndx == SHN_ABS,
			.scope.source_file = is_static ? source_file : SOURCE_FILE_NONE,
		};
		add_symbol(table, &table->symbols[i], name);
	}
	if (table->image->is_from_gold)
		table->doubtful_source_file = source_files;
}

struct symbol_table *symbol_table_read(const struct image *image, Elf *elf, GElf_Word type)
{
	struct symbol_table *table = xcalloc(1, sizeof *table);
	Elf_Scn *section = image_section_of_type(elf, type);
	Elf_Data *data = image_section_data(section);
	GElf_Shdr header;

	table->image = image;
	if (data && gelf_getshdr(section, &header)) {
		table->count = data->d_size / gelf_fsize(elf, ELF_T_SYM, 1, EV_CURRENT);
		table->symbols = xcalloc(table->count, sizeof *table->symbols);
		add_symbols(table, elf, data, header.sh_link);
	}
	return table;
}

void symbol_table_free(struct symbol_table *table)
{
	if (!table)
		return;
	HASH_CLEAR(hh, table->by_name);
	HASH_CLEAR(hh, table->by_scope);
	vec_free(&table->functions);
	vec_free(&table->variables);
	vec_free(&table->thread_locals);
	free(table->symbols);
	free(table);
}

bool relocation_read(Elf_Data *data, int index, GElf_Rela *relocation)
{
	GElf_Rel plain;

	if (gelf_getrela(data, index, relocation))
		return true;
	if (!gelf_getrel(data, index, &plain))
		return false;
	*relocation = (GElf_Rela){ plain.r_offset, plain.r_info, 0 };
	return true;
}

void symbol_table_read_got_entries(struct symbol_table *table)
{
	_Static_assert(R_X86_64_GLOB_DAT == R_386_GLOB_DAT, "one test serves both");
	Elf *elf = table->image->elf;
	Elf_Data *data = image_section_data(image_section(elf, ".rela.dyn")
						    ?: image_section(elf, ".rel.dyn"));
	GElf_Rela relocation;

	for (int i = 0; relocation_read(data, i, &relocation); i++)
		if (GELF_R_TYPE(relocation.r_info) == R_X86_64_GLOB_DAT &&
		    GELF_R_SYM(relocation.r_info) < table->count)
			table->symbols[GELF_R_SYM(relocation.r_info)].got_entry =
				relocation.r_offset;
}
