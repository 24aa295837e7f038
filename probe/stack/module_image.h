// What unwinding needs of an ELF file, read into memory: the file may shrink or go afterwards.
#pragma once

#include "stack/cfi.h"
#include "stack/functions.h"

// A zeroed image knows nothing, like that of a file that cannot be read.
struct module_image {
	const struct arch *arch;
	Elf *elf, *debug_elf;
	void *memory; // behind `elf`, if that has no file
	Dwarf *dwarf;
	Dwarf_CFI *eh_frame, *debug_frame;
	VEC(GElf_Phdr) segments;
	function_list functions;
};

// The descriptors stay the caller's, and are not used again.
void module_image_read(struct module_image *image, int fd, const char *path, int root);
// The kernel gives every process of our own architecture the same vDSO.
void module_image_read_vdso(struct module_image *image);
void module_image_free(struct module_image *image);

// The rule for the code at a file offset, to free, and its function's symbol. Either may be NULL.
struct frame_rule *module_image_describe(struct module_image *image, uint64_t offset,
					 const char **symbol);
