// What it takes to find a file's armed markers and their semaphores in a process's memory.
#pragma once

#include "bpf/breakpoint.h"
#include "common/memory.h"
#include "elf/usdt.h"

// Addresses are those of link time.
struct marker {
	uint64_t address, offset;
	uint64_t semaphore; // that the kernel raises along with the breakpoint, or 0
	uint32_t fingerprint;
	uint8_t code[BREAKPOINT_SIZE]; // that the breakpoint replaces
};

// A semaphore that the kernel would not raise, or not where the program reads it.
struct manual_semaphore {
	uint64_t address;
	// If the library exports it, the program may have a copy that takes its place. Else NULL.
	char *exported_name;
	bool is_raised_by_kernel; // so that only such a copy is left to us
};

struct markers {
	VEC(struct marker) sites;
	VEC(struct manual_semaphore) semaphores;
	VEC(struct export) exports; // read on first use
	bool has_read_exports, has_writable_code;
	uint64_t last_address, last_offset; // of the last byte that is loaded from the file
};

// Whether the kernel can raise the site's semaphore, given its file offset.
bool kernel_raises_semaphore(const struct usdt_site *site);
// `skipped` is how far into the site the breakpoint goes.
void markers_add(struct markers *markers, const struct usdt_file *file,
		 const struct usdt_site *site, unsigned skipped);
// Notes the site's semaphore, if raising it takes more than the kernel does.
void markers_add_semaphore(struct markers *markers, const struct usdt_file *file,
			   const struct usdt_site *site);
void markers_free(struct markers *markers);

// `code` has FINGERPRINT_BYTES, of which those past fingerprint_size are zero.
uint32_t fingerprint_of(const uint8_t *code);
// How far a program's own definition of a semaphore lies from its entry point. Returns false if it
// has none.
bool program_semaphore_distance(int fd, const char *name, uint64_t *distance);
