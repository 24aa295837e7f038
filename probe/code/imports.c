#include "code/imports.h"

#include <limits.h>

enum { STUB_INSTRUCTIONS_MAX = 4 };

static bool binds_function(int machine, uint64_t type)
{
	return machine == EM_X86_64 ? type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT
				    : type == R_AARCH64_JUMP_SLOT;
}

static void read_relocations(struct code *code, const char *section)
{
	Elf *elf = code->image->elf;
	Elf_Data *relocations = image_section_data(image_section(elf, section));
	Elf_Data *symbols = image_section_data(image_section_of_type(elf, SHT_DYNSYM));
	GElf_Rela relocation;
	GElf_Sym symbol;

	for (int i = 0; i < INT_MAX && gelf_getrela(relocations, i, &relocation); i++)
		if (binds_function(code->image->header.e_machine, GELF_R_TYPE(relocation.r_info)) &&
		    gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &symbol) &&
		    symbol.st_shndx != SHN_UNDEF && GELF_ST_TYPE(symbol.st_info) == STT_FUNC &&
		    image_is_code(code->image, symbol.st_value))
			vec_push(&code->own_imports,
				 (struct own_import){ { relocation.r_offset, sizeof(uint64_t) },
						      symbol.st_value });
}

void imports_read(struct code *code)
{
	read_relocations(code, ".rela.plt");
	read_relocations(code, ".rela.dyn");
	vec_sort_ranges(&code->own_imports);
}

bool import_is_stub(const struct code *code, uint64_t address)
{
	return code_section_at(code, address, ".plt").size ||
	       code_section_at(code, address, ".iplt").size;
}

uint64_t import_slot_of_stub(const struct code *code, uint64_t stub)
{
	struct instruction instruction;
	uint64_t pages[64] = { 0 }, slot = 0;

	for (int i = 0; i < STUB_INSTRUCTIONS_MAX && !slot && code_decode(code, stub, &instruction);
	     i++) {
		if (instruction.flow != FLOW_NEXT)
			return instruction.pointer.adds_load_bias ? instruction.pointer.displacement
								  : 0;
		slot = instruction_address_given(&instruction, pages);
		stub += instruction.size;
	}
	return slot;
}

uint64_t import_definition(const struct code *code, uint64_t slot)
{
	const struct own_import *found = vec_find_range(&code->own_imports, slot);

	return found ? found->definition : 0;
}
