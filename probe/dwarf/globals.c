#include "dwarf/globals.h"

#include "elf/symbol_table.h"
#include "elf/symbols.h"

#include <string.h>

static int slot_kind_of(int machine, uint64_t type)
{
	static const struct {
		int machine;
		uint32_t type;
		int kind;
	} kinds[] = {
		{ EM_X86_64, R_X86_64_GLOB_DAT, SLOT_ADDRESS },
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
		    GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
			continue;

		struct got_slot slot = { kind, relocation.r_offset, NULL,
					 symbol.st_value + relocation.r_addend };
		if (index && symbol.st_shndx == SHN_UNDEF)
			slot.import = elf_strptr(elf, header.sh_link, symbol.st_name) ?: "";
		vec_push(&info->slots, slot);
	}
}

static void read_slots(struct debug_info *info)
{
	static const char *const sections[] = { ".rela.dyn", ".rel.dyn", ".rela.plt" };

	for (size_t i = 0; !info->has_read_slots && i < LENGTH(sections); i++)
		read_slots_in(info,
			      image_section_data(image_section(info->image->elf, sections[i])));
	info->has_read_slots = true;
}

static const struct term *load_word(struct debug_info *info, const struct term *address,
				    uint64_t offset)
{
	return term_load(&info->locations, term_add(&info->locations, address, offset),
			 info->file->pointer_size);
}

static const struct term *read_slot(struct debug_info *info, const struct got_slot *slot)
{
	return load_word(info, term_address(&info->locations, slot->address), 0);
}

const struct term *globals_address(struct debug_info *info, uint64_t address)
{
	read_slots(info);
	vec_each(slot, &info->slots)
		if (slot->kind == SLOT_ADDRESS && !slot->import && slot->target == address)
			return read_slot(info, slot);
	return term_address(&info->locations, address);
}

static const struct term *from_thread_pointer(struct debug_info *info, const struct term *offset)
{
	enum step_op op = info->file->pointer_size == 4 ? OP_THREAD_BASE_32 : OP_THREAD_BASE;

	return term_convert(&info->locations,
			    term_compute(&info->locations, op, offset, NULL, false),
			    info->file->pointer_size, false);
}

// The value if `low` < `high`. Otherwise it is divided by zero, which makes it unknown.
static const struct term *if_less(location_pool *pool, const struct term *low,
				  const struct term *high, const struct term *value)
{
	return term_compute(pool, OP_DIVIDE, value, term_compute(pool, OP_LESS, low, high, false),
			    false);
}

static bool uses_glibc(const struct debug_info *info)
{
	const Elf_Data *names = image_section_data(image_section(info->image->elf, ".dynstr"));

	return names && memmem(names->d_buf, names->d_size, "GLIBC_2.", strlen("GLIBC_2."));
}

// glibc gives each thread a vector of 16-byte entries, with a pointer to each module's block. The
// entry before the first has their number. A block that the thread has not used yet is 0 or -1.
static const struct term *block_of_module(struct debug_info *info, const struct term *module)
{
	enum { ENTRY_SHIFT = 4 };
	location_pool *pool = &info->locations;
	const struct term *thread = from_thread_pointer(info, term_constant(pool, 0));
	const struct term *vector =
		load_word(info, thread, info->file->machine == EM_X86_64 ? 8 : 0);
	const struct term *count = load_word(info, vector, -(1 << ENTRY_SHIFT));
	const struct term *offset =
		term_compute(pool, OP_SHIFT_LEFT, module, term_constant(pool, ENTRY_SHIFT), false);
	const struct term *block =
		load_word(info, term_compute(pool, OP_SUM, vector, offset, false), 0);

	block = if_less(pool, term_add(pool, module, -1), count, block);
	return if_less(pool, term_add(pool, block, -1), term_constant(pool, INT64_MAX), block);
}

// A descriptor's second word is an offset from the thread pointer if the block is part of the
// thread's static area. Otherwise it is a pointer, which is never as low as that area is long.
static const struct term *offset_in_descriptor(struct debug_info *info, const struct got_slot *slot)
{
	enum { LOWEST_POINTER = 4 << 20 };
	location_pool *pool = &info->locations;
	const struct term *word = load_word(info, term_address(pool, slot->address), 8);

	return if_less(pool, term_add(pool, word, -1), term_constant(pool, LOWEST_POINTER), word);
}

const struct term *globals_thread_address(struct debug_info *info, uint64_t offset)
{
	location_pool *pool = &info->locations;
	const struct got_slot *best = NULL;
	uint64_t from_thread = offset;

	if (image_thread_offset(info->image, &from_thread))
		return from_thread_pointer(info, term_constant(pool, from_thread));
	// In a library, only the dynamic linker knows. It has told the library's code.
	read_slots(info);
	vec_each(slot, &info->slots)
		if (slot->kind != SLOT_ADDRESS && !slot->import &&
		    (!best || (best->target != offset &&
			       (slot->target == offset || slot->kind < best->kind))))
			best = slot;
	if (!best || (best->kind == SLOT_MODULE && !uses_glibc(info)))
		return term_unknown(pool, "only the dynamic linker knows where it is");
	if (best->kind == SLOT_MODULE)
		return term_add(pool, block_of_module(info, read_slot(info, best)), offset);
	return from_thread_pointer(info, term_add(pool,
						  best->kind == SLOT_THREAD_OFFSET
							  ? read_slot(info, best)
							  : offset_in_descriptor(info, best),
						  offset - best->target));
}

bool globals_find_symbol(struct debug_info *info, const char *name, uint64_t site,
			 struct data_symbol *found)
{
	const struct symbol *symbol = symbols_find(usdt_file_symbols(info->file), name, site);

	if (!symbol || (symbol->type != STT_OBJECT && symbol->type != STT_TLS) ||
	    symbol->is_absolute)
		return false;
	*found = (struct data_symbol){ NULL, symbol->size, symbol->type == STT_TLS };
	if (symbol->is_defined) {
		found->address = found->is_thread_local
					 ? globals_thread_address(info, symbol->value)
					 : globals_address(info, symbol->value);
		return true;
	}
	read_slots(info);
	vec_each(slot, &info->slots) {
		if (!slot->import || strcmp(slot->import, name) != 0)
			continue;
		if (slot->kind == SLOT_ADDRESS)
			found->address = read_slot(info, slot);
		if (slot->kind == SLOT_THREAD_OFFSET)
			found->address = from_thread_pointer(info, read_slot(info, slot));
	}
	return found->address;
}
