// An ELF file's headers: its sections and segments, and where an address lies in the file.
#pragma once

#include "common/memory.h"
#include "elf/usdt.h"

#include <gelf.h>

struct address_range {
	uint64_t start, size;
};

struct image {
	int fd;
	Elf *elf;
	GElf_Ehdr header;
	uint64_t size;
	// Filled by image_read_layout:
	VEC(GElf_Phdr) segments;
	VEC(struct address_range) code; // sorted
	// The tools that built it, as far as the file tells. Most files hold gcc's start-up code
	// whatever compiled them, so is_from_gcc also requires that clang is not mentioned.
	bool is_from_gcc, is_from_gold, is_from_lld;
};

// Like open_regular_file, for a file that is already open, if only with O_PATH.
int reopen_regular_file(int handle);
// Like open_regular_file, but as a process with this root would find it. -1 stands for our own.
int open_regular_file_under(int root, const char *path);

// Whatever these return, image_close must follow.
int image_open(struct image *image, int fd);
int image_read_layout(struct image *image);
void image_close(struct image *image);

// Each is NULL where there is none.
Elf_Scn *image_section(Elf *elf, const char *name);
Elf_Scn *image_next_section(Elf *elf, Elf_Scn *after, const char *name);
Elf_Scn *image_section_of_type(Elf *elf, GElf_Word type);
Elf_Data *image_section_data(Elf_Scn *section);
const GElf_Phdr *image_segment_of_type(const struct image *image, GElf_Word type);
// The loaded segment with these PF_ flags that has the bytes at `address` in the file.
const GElf_Phdr *image_segment_at(const struct image *image, uint64_t address, uint64_t size,
				  GElf_Word flags);

// 0 where there is no such section.
uint64_t image_section_address(const struct image *image, const char *name);
bool image_is_code(const struct image *image, uint64_t address);

static inline uint64_t segment_offset(const GElf_Phdr *segment, uint64_t address)
{
	return address - segment->p_vaddr + segment->p_offset;
}

// For sorted arrays of items that begin with an address_range.
void ranges_sort(void *items, size_t count, size_t item_size);
void *ranges_find(void *items, size_t count, size_t item_size, uint64_t address);
#define vec_sort_ranges(vec) ranges_sort((vec)->items, (vec)->count, sizeof *(vec)->items)
#define vec_find_range(vec, address)                                                             \
	((__typeof__((vec)->items))ranges_find((vec)->items, (vec)->count, sizeof *(vec)->items, \
					       address))
