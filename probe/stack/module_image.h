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
	VEC(GElf_Phdr) segments; // those that are loaded
	function_list functions;
	function_list variables; // read at first need, from the tables that gave the functions
	bool has_own_table, has_debug_table, has_dynamic_table, has_variables;
};

// The descriptors stay the caller's, and are not used again.
void module_image_read(struct module_image *image, int fd, const char *path, int root);
// The kernel gives every process of our own architecture the same vDSO.
void module_image_read_vdso(struct module_image *image);
void module_image_free(struct module_image *image);

// Gives the link-time address of the code at a file offset.
bool module_image_address(const struct module_image *image, uint64_t offset, uint64_t *address);
// Gives the file offset of a link-time address, or where it would be if .bss were in the file.
bool module_image_offset(const struct module_image *image, uint64_t address, uint64_t *offset);
// Gives how much higher than its link-time addresses a file lies, from a mapping of its code.
bool module_image_bias(const struct module_image *image, uint64_t start, uint64_t end,
		       uint64_t offset, uint64_t *bias);

// The rule for the code at a link-time address, to free, and its function's symbol. Either may be
// NULL.
struct frame_rule *module_image_describe(const struct module_image *image, uint64_t address,
					 const char **symbol);
// The function or the variable that covers a link-time address; or NULL.
const struct function *module_image_symbol(struct module_image *image, uint64_t address);
// A variable's link-time address; or 0.
uint64_t module_image_find_variable(struct module_image *image, const char *name);
