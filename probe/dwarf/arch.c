#include "dwarf/arch.h"

#include <stddef.h>

const struct arch *arch_of(const GElf_Ehdr *header)
{
	if (header->e_ident[EI_DATA] != ELFDATA2LSB)
		return NULL;
	switch (header->e_machine) {
	case EM_X86_64:
		return &arch_x86_64;
	case EM_386:
		return &arch_i386;
	case EM_AARCH64:
		return &arch_arm64;
	default:
		return NULL;
	}
}
