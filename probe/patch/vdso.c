#include "patch/vdso.h"

#include <elf.h>
#include <string.h>
#include <sys/auxv.h>

static const struct mapping *find_vdso(const struct space *space)
{
	vec_each(mapping, &space->maps.mappings)
		if (getauxval(AT_SYSINFO_EHDR) && !strcmp(mapping->path, "[vdso]") &&
		    !mapping->inode)
			return mapping;
	return NULL;
}

static const void *own_vdso_at(uint64_t offset)
{
	return (const void *)(getauxval(AT_SYSINFO_EHDR) +
			      offset); // NOLINT(performance-no-int-to-ptr)
}

// It is linked at the address 0.
static uint64_t offset_of_symbol(const char *name)
{
	const Elf64_Ehdr *header = own_vdso_at(0);
	const Elf64_Shdr *sections = own_vdso_at(header->e_shoff);

	for (const Elf64_Shdr *table = sections; table < sections + header->e_shnum; table++) {
		const Elf64_Sym *symbols = own_vdso_at(table->sh_offset);

		for (size_t i = 0;
		     table->sh_type == SHT_DYNSYM && i < table->sh_size / sizeof *symbols; i++)
			if (!strcmp(own_vdso_at(sections[table->sh_link].sh_offset +
						symbols[i].st_name),
				    name))
				return symbols[i].st_value;
	}
	return 0;
}

uint64_t vdso_clock_gettime(const struct space *space)
{
	const struct mapping *vdso = find_vdso(space);
	uint64_t offset = vdso ? offset_of_symbol("__vdso_clock_gettime") : 0;

	return offset ? vdso->start + offset : 0;
}

// The section headers come last.
uint64_t vdso_spare_room(const struct space *space, size_t size)
{
	const struct mapping *vdso = find_vdso(space);
	const Elf64_Ehdr *header = own_vdso_at(0);
	uint64_t used =
		vdso ? header->e_shoff + (uint64_t)header->e_shnum * header->e_shentsize : 0;

	return vdso && used + size <= vdso->end - vdso->start ? vdso->end - size : 0;
}
