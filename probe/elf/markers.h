// What it takes to find a file's armed instructions and their semaphores in a process's memory.
#pragma once

#include "bpf/breakpoint.h"
#include "common/memory.h"
#include "elf/usdt.h"

// An instruction that is armed: the nop of a USDT probe, or any of a function. Addresses are those
// of link time.
struct marker {
	uint64_t address, offset;
	uint64_t semaphore;	  // the one that the kernel raises with the breakpoint, or 0
	struct code_excerpt code; // as the file has it; the breakpoint replaces its first unit
};

// A semaphore that the kernel would not raise, or not where the program reads it.
struct manual_semaphore {
	uint64_t address;
	// Its name if the library exports it, and otherwise NULL. A program may define an exported
	// semaphore too, or get a copy relocation for it, and the library then reads that copy.
	char *exported_name;
	bool is_raised_by_kernel; // then we need to raise only the program's copy
};

struct markers {
	VEC(struct marker) sites;
	VEC(struct manual_semaphore) semaphores;
	VEC(struct export) exports; // read on first use
	uint32_t jump_tag;	    // of the run whose jumps may replace the breakpoints; or 0
	bool has_read_exports, has_writable_code;
	uint64_t last_address, last_offset; // of the last byte that is loaded from the file
};

// Whether the kernel can raise the site's semaphore, given its file offset.
bool kernel_raises_semaphore(const struct usdt_site *site);
// `distance` is how far from the site the breakpoint goes.
void markers_add(struct markers *markers, const struct usdt_file *file,
		 const struct usdt_site *site, int64_t distance);
void markers_add_instruction(struct markers *markers, const struct image *image, uint64_t address);
// Sorts them by their address, and keeps one for each.
void markers_sort(struct markers *markers);
// NULL if none is there. They must be sorted.
const struct marker *markers_find(const struct markers *markers, uint64_t address);
// Notes the site's semaphore, if raising it takes more than the kernel does.
void markers_add_semaphore(struct markers *markers, const struct usdt_file *file,
			   const struct usdt_site *site);
void markers_free(struct markers *markers);

// Whether this is the marker's code, with or without a breakpoint on it, and breakpoints or patches
// on those nearby. The markers must be sorted.
bool marker_has_code(const struct markers *markers, const struct marker *marker,
		     const struct code_excerpt *code);
// How far a program's own definition of a semaphore lies from its entry point. Returns false if it
// has none.
bool program_semaphore_distance(int fd, const char *name, uint64_t *distance);
