#include "dwarf/thread_locals.h"

#include "dwarf/got_slots.h"
#include "elf/glibc.h"
#include "elf/symbols.h"

#include <string.h>

// glibc gives each thread a vector of 16-byte entries, the DTV, with a pointer to each module's
// block. Entry 0 has the generation to which the thread has updated it, and the one before has the
// number of entries. The dynamic linker's list of modules has entries of the same size.
enum { ENTRY_SHIFT = 4, ENTRY_SIZE = 1 << ENTRY_SHIFT };

static const struct term *load_word(struct debug_info *info, const struct term *address,
				    int64_t offset)
{
	return term_load(&info->locations, term_add(&info->locations, address, offset),
			 info->file->pointer_size);
}

static const struct term *compute(struct debug_info *info, const struct term *left, enum step_op op,
				  const struct term *right)
{
	return term_compute(&info->locations, op, left, right, false);
}

// Whether it is from 1 to `high`.
static const struct term *is_up_to(struct debug_info *info, const struct term *value, uint64_t high)
{
	return compute(info, term_add(&info->locations, value, -1), OP_LESS,
		       term_constant(&info->locations, high));
}

// If the condition is false, the value is divided by zero, which makes it unknown.
static const struct term *only_if(struct debug_info *info, const struct term *condition,
				  const struct term *value)
{
	return compute(info, value, OP_DIVIDE, condition);
}

static const struct term *from_thread_pointer(struct debug_info *info, const struct term *offset)
{
	enum step_op op = info->file->pointer_size == 4 ? OP_THREAD_BASE_32 : OP_THREAD_BASE;

	return term_convert(&info->locations, compute(info, offset, op, NULL),
			    info->file->pointer_size, false);
}

static const struct term *thread_pointer(struct debug_info *info)
{
	return from_thread_pointer(info, term_constant(&info->locations, 0));
}

// Whether the vector at `vector_offset` from the thread pointer has its first block just above it.
static const struct term *leads_back(struct debug_info *info, int vector_offset, int entry_size)
{
	enum { BLOCK_ALIGNMENT_MAX = 1 << 16 };
	const struct term *thread = thread_pointer(info);
	const struct term *first =
		load_word(info, load_word(info, thread, vector_offset), entry_size);

	return is_up_to(info, compute(info, first, OP_SUBTRACT, thread), BLOCK_ALIGNMENT_MAX);
}

// On arm64, BPF sees the thread pointer as the kernel saved it when the thread last left its CPU.
// After an exec, that may be the old program's. A true one is known by its vector, which glibc and
// musl each keep in their own way.
static const struct term *if_thread_pointer_is_true(struct debug_info *info,
						    const struct term *address)
{
	enum { WORD = sizeof(uint64_t) };

	if (info->file->machine != EM_AARCH64)
		return address;
	return only_if(info,
		       compute(info, leads_back(info, 0, ENTRY_SIZE), OP_LOR,
			       leads_back(info, -WORD, WORD)),
		       address);
}

const struct term *thread_local_at_offset(struct debug_info *info, const struct term *offset)
{
	return if_thread_pointer_is_true(info, from_thread_pointer(info, offset));
}

static const struct term *entry_of(struct debug_info *info, const struct term *entries,
				   const struct term *module)
{
	return compute(
		info, entries, OP_SUM,
		compute(info, module, OP_SHIFT_LEFT, term_constant(&info->locations, ENTRY_SHIFT)));
}

// The dynamic linker's list of modules, or NULL if there is no telling where that is.
static const struct term *module_list(struct debug_info *info)
{
	if (!info->has_sought_module_list && info->file->machine == EM_X86_64)
		info->module_list_distance = glibc_module_list_distance(info->file->root);
	info->has_sought_module_list = true;
	vec_each(slot, got_slots_of(info))
		if (info->module_list_distance && slot->import &&
		    !strcmp(slot->import, GLIBC_TLS_FUNCTION))
			return load_word(info, got_slot_read(info, slot),
					 info->module_list_distance);
	return NULL;
}

// A library that is loaded takes the number of one that was unloaded. A thread's entry then stays
// the old library's until the thread has caught up with the generation in which the new one came.
//
// The list has that generation, and the library's link_map. That starts with the load bias, which
// proves that the list is where it was expected.
static const struct term *is_up_to_date(struct debug_info *info, const struct term *vector,
					const struct term *module)
{
	enum { GENERATION_AT_START = 1, LIST_GENERATION = 16, LIST_LINK_MAP = 24 };
	location_pool *pool = &info->locations;
	const struct term *generation = load_word(info, vector, 0), *list = module_list(info);
	// Such a thread has only the libraries that the program started with, which stay.
	const struct term *is_as_at_start = compute(info, generation, OP_LESS_OR_EQUAL,
						    term_constant(pool, GENERATION_AT_START));

	if (!list)
		return is_as_at_start;

	const struct term *entry = entry_of(info, list, module);
	const struct term *is_ours =
		compute(info, load_word(info, load_word(info, entry, LIST_LINK_MAP), 0), OP_EQUAL,
			term_address(pool, 0));
	const struct term *has_caught_up = compute(info, load_word(info, entry, LIST_GENERATION),
						   OP_LESS_OR_EQUAL, generation);

	return compute(info, compute(info, is_ours, OP_LAND, has_caught_up), OP_LOR,
		       is_as_at_start);
}

// A block that the thread has not used yet is 0 or -1.
static const struct term *block_of_module(struct debug_info *info, const struct term *module)
{
	const struct term *vector =
		load_word(info, thread_pointer(info), info->file->machine == EM_X86_64 ? 8 : 0);
	const struct term *block = load_word(info, entry_of(info, vector, module), 0);
	const struct term *is_valid = is_up_to_date(info, vector, module);

	is_valid = compute(
		info, is_valid, OP_LAND,
		compute(info, module, OP_LESS_OR_EQUAL, load_word(info, vector, -ENTRY_SIZE)));
	is_valid = compute(info, is_valid, OP_LAND, is_up_to(info, block, INT64_MAX));
	return if_thread_pointer_is_true(info, only_if(info, is_valid, block));
}

// A descriptor's second word is an offset from the thread pointer if the block is part of the
// thread's static area. Otherwise it is a pointer, which is never as low as that area is long.
static const struct term *offset_in_descriptor(struct debug_info *info, const struct got_slot *slot)
{
	enum { LOWEST_POINTER = 4 << 20 };
	const struct term *word = load_word(info, term_address(&info->locations, slot->address), 8);

	return only_if(info, is_up_to(info, word, LOWEST_POINTER), word);
}

static bool uses_glibc(const struct debug_info *info)
{
	const Elf_Data *names = image_section_data(image_section(info->image->elf, ".dynstr"));

	return names && memmem(names->d_buf, names->d_size, "GLIBC_2.", strlen("GLIBC_2."));
}

const struct term *thread_local_address(struct debug_info *info, uint64_t offset)
{
	location_pool *pool = &info->locations;
	const struct got_slot *best = NULL;
	uint64_t from_thread = offset;

	if (image_thread_offset(info->image, &from_thread))
		return thread_local_at_offset(info, term_constant(pool, from_thread));
	// In a library, only the dynamic linker knows. It has told the library's code.
	vec_each(slot, got_slots_of(info))
		if (slot->kind != SLOT_ADDRESS && !slot->import &&
		    (!best || (best->target != offset &&
			       (slot->target == offset || slot->kind < best->kind))))
			best = slot;
	if (!best || (best->kind == SLOT_MODULE && !uses_glibc(info)))
		return term_unknown(pool, "only the dynamic linker knows where it is");
	if (best->kind == SLOT_MODULE)
		return term_add(pool, block_of_module(info, got_slot_read(info, best)), offset);
	return thread_local_at_offset(info, term_add(pool,
						     best->kind == SLOT_THREAD_OFFSET
							     ? got_slot_read(info, best)
							     : offset_in_descriptor(info, best),
						     offset - best->target));
}
