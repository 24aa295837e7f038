// A process's memory: where a file is loaded in it, and the bytes that are there.
#pragma once

#include "elf/markers.h"
#include "target/maps.h"

struct space {
	struct maps maps;
	int memory;		 // /proc/PID/mem, or -1 if we may not use it
	const struct hold *hold; // the caller may set it, if it has that thread stopped
};

// How far a copy of a file lies from its addresses of link time. A process may load it twice.
typedef VEC(uint64_t) bias_list;

// A process that has exited has no mappings, which is no error. space_close is due either way.
int space_open(struct space *space, pid_t pid);
void space_close(struct space *space);
// NULL if nothing is mapped there.
const struct mapping *space_mapping_at(const struct space *space, uint64_t address);
// Whether the address maps this offset of the file.
bool space_maps_file_at(const struct space *space, const struct file_numbers *file,
			uint64_t address, uint64_t offset);
// Finds each load of the file, even if its code has been moved to other memory.
void space_find_loads(const struct space *space, const struct file_numbers *file,
		      const struct markers *markers, bias_list *biases);
bool space_read(const struct space *space, uint64_t address, void *bytes, size_t size);
// Writes to read-only private memory too, unless the kernel keeps that for the process's debugger
// (proc_mem.force_override=ptrace).
bool space_write(const struct space *space, uint64_t address, const void *bytes, size_t size);
// Puts the code back. If the kernel asks for that, it is the process's debugger for the moment.
bool space_remove_breakpoint(const struct space *space, uint64_t address, const void *code);
