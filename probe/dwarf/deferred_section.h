// A compressed section that is inflated only when it is read, and only as far as it is. Most
// questions need no lines, and a few location lists out of megabytes.
#pragma once

#include <gelf.h>
#include <stdbool.h>
#include <zlib.h>

// A zeroed one stands for a section that needs no inflating.
struct deferred_section {
	Elf_Data *data; // as libdw sees it
	size_t size;
	z_stream stream;
	size_t kept_from, kept_to; // what comes before these has been inflated and thrown away
	bool is_damaged;
};

// Makes a section with zlib's compression look inflated. It must come before dwarf_begin_elf.
bool deferred_section_open(struct deferred_section *deferred, Elf *elf, Elf_Scn *section);
void deferred_section_close(struct deferred_section *deferred);

// Inflates the bytes from `start` to `end`, or to the section's end. libdw takes the section to end
// where the inflated bytes do.
void deferred_section_need(struct deferred_section *deferred, uint64_t start, uint64_t end);
