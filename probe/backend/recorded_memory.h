// A recorded hit as the memory that the step machine reads. Each text is found by the address that
// it had, and each number where source/recorded_source.h says.
#pragma once

#include "bpf/scratch.h"
#include "recording/hit.h"

struct recorded_memory {
	const struct recorded_site *site;
	const struct recorded_hit *hit;
	uint64_t cut_count; // how often more of a text was wanted than the recording has
	VEC(char) wide;	    // the code units of the wide text that is being read
};

// As the machine's hooks read_if_present and read_string_if_present.
bool recorded_memory_load(const struct recorded_memory *memory, const struct text_reader *reader,
			  void *to, size_t size, uint64_t address);
long recorded_memory_string(const struct recorded_memory *memory, char *to, size_t size,
			    uint64_t address);
// Copies the next piece of the reader's source. Where the recording has only a part of that, it
// counts the part as read, and fails.
bool recorded_memory_piece(struct recorded_memory *memory, struct text_reader *reader, char *to,
			   size_t size);
