#include "elf/exports.h"

#include <string.h>

bool image_exports(const struct image *image, const char *name)
{
	Elf_Scn *section = image_section_of_type(image->elf, SHT_DYNSYM);
	Elf_Data *data = image_section_data(section);
	GElf_Shdr header;
	GElf_Sym symbol;

	if (!data || !gelf_getshdr(section, &header))
		return false;
	for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
		const char *other = elf_strptr(image->elf, header.sh_link, symbol.st_name);

		if (symbol.st_shndx != SHN_UNDEF && other && !strcmp(other, name))
			return true;
	}
	return false;
}
