#include "dwarf/got_slots.h"

#include "elf/symbol_table.h"

static int slot_kind_of(int machine, uint64_t type)
{
	static const struct {
		int machine;
		uint32_t type;
		int kind;
	} kinds[] = {
		{ EM_X86_64, R_X86_64_GLOB_DAT, SLOT_ADDRESS },
		{ EM_X86_64, R_X86_64_JUMP_SLOT, SLOT_ADDRESS },
		{ EM_X86_64, R_X86_64_TPOFF64, SLOT_THREAD_OFFSET },
		{ EM_X86_64, R_X86_64_DTPMOD64, SLOT_MODULE },
		{ EM_386, R_386_GLOB_DAT, SLOT_ADDRESS },
		{ EM_AARCH64, R_AARCH64_GLOB_DAT, SLOT_ADDRESS },
		{ EM_AARCH64, R_AARCH64_TLS_TPREL, SLOT_THREAD_OFFSET },
		{ EM_AARCH64, R_AARCH64_TLS_DTPMOD, SLOT_MODULE },
		{ EM_AARCH64, R_AARCH64_TLSDESC, SLOT_TLS_DESCRIPTOR },
	};

	for (size_t i = 0; i < LENGTH(kinds); i++)
		if (kinds[i].machine == machine && kinds[i].type == type)
			return kinds[i].kind;
	return -ENOENT;
}

static void read_slots_in(struct debug_info *info, Elf_Data *relocations)
{
	Elf *elf = info->image->elf;
	Elf_Scn *table = image_section_of_type(elf, SHT_DYNSYM);
	Elf_Data *symbols = image_section_data(table);
	GElf_Rela relocation;
	GElf_Shdr header;
	GElf_Sym symbol;

	if (!gelf_getshdr(table, &header))
		return;
	for (int i = 0; relocation_read(relocations, i, &relocation); i++) {
		int kind = slot_kind_of(info->file->machine, GELF_R_TYPE(relocation.r_info));
		int index = (int)GELF_R_SYM(relocation.r_info);

		if (kind < 0 || !gelf_getsym(symbols, index, &symbol) ||
		    (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF))
			continue;

		struct got_slot slot = { kind, relocation.r_offset, NULL,
					 symbol.st_value + relocation.r_addend };
		if (index && symbol.st_shndx == SHN_UNDEF)
			slot.import = elf_strptr(elf, header.sh_link, symbol.st_name) ?: "";
		vec_push(&info->slots, slot);
	}
}

const got_slot_list *got_slots_of(struct debug_info *info)
{
	static const char *const sections[] = { ".rela.dyn", ".rel.dyn", ".rela.plt" };

	for (size_t i = 0; !info->has_read_slots && i < LENGTH(sections); i++)
		read_slots_in(info,
			      image_section_data(image_section(info->image->elf, sections[i])));
	info->has_read_slots = true;
	return &info->slots;
}

const struct term *got_slot_read(struct debug_info *info, const struct got_slot *slot)
{
	return term_load(&info->locations, term_address(&info->locations, slot->address),
			 info->file->pointer_size);
}
