#include "elf/exports.h"

#include <string.h>

static bool has_symbol(const struct image *image, const char *name, bool is_defined)
{
	Elf_Scn *section = image_section_of_type(image->elf, SHT_DYNSYM);
	Elf_Data *data = image_section_data(section);
	GElf_Shdr header;
	GElf_Sym symbol;

	if (!data || !gelf_getshdr(section, &header))
		return false;
	for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
		const char *other = elf_strptr(image->elf, header.sh_link, symbol.st_name);

		if ((symbol.st_shndx != SHN_UNDEF) == is_defined && other && !strcmp(other, name))
			return true;
	}
	return false;
}

bool image_exports(const struct image *image, const char *name)
{
	return has_symbol(image, name, true);
}

bool image_imports(const struct image *image, const char *name)
{
	return has_symbol(image, name, false);
}
