#include "code/function_symbols.h"

#include "elf/debug_file.h"

#include <limits.h>
#include <string.h>

#define GO_118_MAGIC 0xfffffff0U
#define GO_120_MAGIC 0xfffffff1U

// The start of the table by which Go's runtime names its functions, even in a stripped file.
struct go_header {
	uint32_t magic;
	uint8_t padding[2], instruction_unit, pointer_size;
	uint64_t function_count, file_count, text_start;
	uint64_t names_offset, units_offset, files_offset, values_offset, functions_offset;
};

struct go_function {
	uint32_t entry, details_offset;
};

static void add_symbols(struct function_symbols *symbols, const struct image *image, Elf *elf,
			Elf_Data *table, size_t names_section)
{
	GElf_Sym symbol;

	for (int i = 1; i < INT_MAX && gelf_getsym(table, i, &symbol); i++) {
		int kind = GELF_ST_TYPE(symbol.st_info);
		bool is_global = GELF_ST_BIND(symbol.st_info) != STB_LOCAL;
		const char *name;

		// A symbol without a type may stand for data among the code.
		if ((kind != STT_FUNC && kind != STT_GNU_IFUNC) || symbol.st_shndx == SHN_UNDEF ||
		    !(name = elf_strptr(elf, names_section, symbol.st_name)) || !*name)
			continue;
		if (!strcmp(name, "runtime.text"))
			symbols->go_code.start = symbol.st_value;
		else if (!strcmp(name, "runtime.etext"))
			symbols->go_code.size = symbol.st_value - symbols->go_code.start;
		else if (image_is_code(image, symbol.st_value))
			vec_push(&symbols->list,
				 (struct function_symbol){ { symbol.st_value, symbol.st_size },
							   name,
							   is_global,
							   kind == STT_GNU_IFUNC });
	}
}

// Returns whether there is such a table. The names stay in `elf`. libelf keeps all that it has read
// until the end, so the table itself is read through a handle of its own.
static bool read_table(struct function_symbols *symbols, const struct image *image, Elf *elf,
		       int fd, GElf_Word type)
{
	Elf *passing = elf_begin(fd, ELF_C_READ, NULL);
	Elf_Scn *section = elf && passing ? image_section_of_type(passing, type) : NULL;
	Elf_Data *table = image_section_data(section);
	GElf_Shdr header;
	bool has_table = table && gelf_getshdr(section, &header);

	if (has_table)
		add_symbols(symbols, image, elf, table, header.sh_link);
	elf_end(passing);
	return has_table;
}

static bool copy_from(void *to, size_t size, const Elf_Data *data, uint64_t offset)
{
	return offset <= data->d_size && size <= data->d_size - offset &&
	       memcpy(to, (const char *)data->d_buf + offset, size);
}

static void read_go_table(struct function_symbols *symbols, const struct image *image)
{
	const Elf_Data *data =
		image_section_data(image_section(image->elf, ".gopclntab")
					   ?: image_section(image->elf, ".data.rel.ro.gopclntab"));
	struct go_function pair[2]; // the next one's entry is this one's end
	struct go_header header;
	uint32_t name;

	if (!data || !copy_from(&header, sizeof header, data, 0))
		return;
	symbols->is_old_go = header.magic != GO_118_MAGIC && header.magic != GO_120_MAGIC;
	if (symbols->is_old_go || symbols->has_statics || !image_is_code(image, header.text_start))
		return;
	symbols->has_statics = true;
	for (uint64_t i = 0;
	     i < header.function_count &&
	     copy_from(pair, sizeof pair, data, header.functions_offset + i * sizeof *pair) &&
	     copy_from(&name, sizeof name, data,
		       header.functions_offset + pair->details_offset + 4);
	     i++) {
		struct address_range range = { header.text_start + pair[0].entry,
					       pair[1].entry - pair[0].entry };
		uint64_t at = header.names_offset + name;
		const char *text = data->d_buf;

		if (at < data->d_size && image_is_code(image, range.start) &&
		    memchr(text + at, '\0', MIN(data->d_size - at, PATH_MAX)))
			vec_push(&symbols->list,
				 (struct function_symbol){ range, text + at, true, false });
		symbols->go_code = (struct address_range){ header.text_start, pair[1].entry };
	}
}

static bool read_other_file(struct function_symbols *symbols, const struct image *image, int fd)
{
	if (fd < 0)
		return false;
	elf_end(symbols->debug_elf);
	close_pointee(&symbols->debug_fd);
	symbols->debug_fd = fd;
	symbols->debug_elf = elf_begin(fd, ELF_C_READ, NULL);
	return read_table(symbols, image, symbols->debug_elf, fd, SHT_SYMTAB);
}

void function_symbols_read(struct function_symbols *symbols, const struct image *image,
			   const char *path, int root)
{
	*symbols = (struct function_symbols){ .debug_fd = -1 };
	symbols->has_statics =
		read_table(symbols, image, image->elf, image->fd, SHT_SYMTAB) ||
		read_other_file(symbols, image, debug_file_open(image->elf, path, root)) ||
		read_other_file(symbols, image, debug_file_unpack(image->elf));
	read_table(symbols, image, image->elf, image->fd, SHT_DYNSYM);
	read_go_table(symbols, image);
}

void function_symbols_free(struct function_symbols *symbols)
{
	vec_free(&symbols->list);
	elf_end(symbols->debug_elf);
	close_pointee(&symbols->debug_fd);
}
