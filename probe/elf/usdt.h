// The USDT probe sites of an ELF file.
#pragma once

#include "common/diag.h"
#include "elf/operand.h"

#include <stddef.h>

enum { USDT_OPERANDS_MAX = 12 };

struct usdt_site {
	const char *provider, *name;
	uint64_t address;	    // at link time, after the base adjustment
	uint64_t offset;	    // in the file
	uint64_t semaphore_offset;  // in the file, or 0
	uint64_t semaphore_address; // at link time, if it lies in writable memory; or 0
	// An earlier writable segment maps the semaphore's file page too, as lld arranges. The
	// kernel may then raise the semaphore in that mapping, where the program never reads it.
	bool semaphore_is_aliased;
	// The note names a semaphore that the kernel cannot raise, such as one in .bss.
	bool semaphore_is_unreachable;
	bool has_more_operands; // than USDT_OPERANDS_MAX, which are left out
	// Identical code folding can merge several sites into this one. This has a bit for each
	// operand on which their notes differ.
	uint16_t disputed_operands;
	size_t operand_count;
	const char *operand_texts[USDT_OPERANDS_MAX];
};

struct usdt_name {
	const char *provider, *name;
};

struct usdt_file {
	struct usdt_site *sites; // in the order of the notes, without discarded code or duplicates
	size_t site_count;
	struct usdt_name *dropped; // the notes whose code the linker has discarded
	size_t dropped_count;
	bool is_debug_data; // the code itself is in another file
	int machine;	    // EM_X86_64...
	uint8_t pointer_size;
	char *path;
	int root; // as usdt_file_read was given it
	struct usdt_reader *reader;
	struct debug_info *debug_info; // see debug_info_of; NULL until then
	void (*free_debug_info)(struct debug_info *info);
};

// Opens a regular file for reading, and never blocks on or disturbs a FIFO or a device.
// Returns the descriptor or a negative errno, and prints nothing. -EINVAL means that the file is
// not a regular one.
int open_regular_file(int directory, const char *path);

// Reads the notes alone. `fd` stays the caller's and must outlive the file. A separate debug file
// is sought by build id and by debug link beside `path`, under `root` (a directory fd that stays
// the caller's too, or -1) and then under ours. An ELF file with no probes is no error.
// -ENOEXEC says that the file is not ELF.
int usdt_file_read(struct usdt_file *file, int fd, const char *path, int root);
void usdt_file_free(struct usdt_file *file);

// Parses a site's operands, reading symbols only if one needs them. Never fails: what cannot be
// read is OPERAND_UNREADABLE. The strings live as long as the file.
void usdt_site_operands(struct usdt_file *file, const struct usdt_site *site,
			struct operand operands[USDT_OPERANDS_MAX]);

enum site_code {
	SITE_NOT_A_NOP, // arming it could corrupt the program
	SITE_NOP,
	SITE_NOP5,     // one five-byte nop, which some kernels turn into a call that is not safe
	SITE_WIDE_NOP, // nop, then a 10-byte nop within one page, which the kernel can optimise
};
enum site_code usdt_site_code(const struct usdt_file *file, const struct usdt_site *site);

// The file's headers.
const struct image *usdt_file_image(const struct usdt_file *file);
struct symbols *usdt_file_symbols(const struct usdt_file *file);

// Whether this build can trace programs of the file's architecture.
bool usdt_file_is_native(const struct usdt_file *file);
