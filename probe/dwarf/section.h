// A section of DWARF, of which only the parts in use take memory.
//
// libdw wants a section in one piece, and may read any of it at any time. So a large compressed one
// is a mapping without pages. Reading it raises SIGBUS, whose handler inflates the chunk that is
// read. Small ones are inflated at once.
#pragma once

#include <gelf.h>
#include <stdbool.h>

enum { SECTION_CHUNK_SIZE = 128 << 10 };

// Makes a section of the mapped file `fd` look inflated, before dwarf_begin_elf. Returns NULL if it
// is compressed in an unknown way.
struct section *section_open(Elf *elf, Elf_Scn *scn, int fd);
void section_close(struct section *section);

size_t section_size(const struct section *section);
// Has the checksum tested, which covers the whole section.
void section_read_to_end(const struct section *section);
// What cannot be inflated reads as zeros, and makes the section damaged.
bool section_is_damaged(const struct section *section);

// Tells that a pass through the section has come to `offset`. The chunks that it has left behind
// are given back. One that is read again before the next pass then stays.
void section_pass_to(struct section *section, uint64_t offset);
// Has another thread inflate the chunks just ahead of the first pass.
void section_read_ahead(struct section *section);

// For the handler of SIGBUS. Returns false if the address is in no section.
bool section_supply_chunk(void *address);
