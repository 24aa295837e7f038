// What DWARF and the unwinder must know of a processor. Registers go by their DWARF numbers, or
// columns.
#pragma once

#include <gelf.h>
#include <stdbool.h>
#include <stdint.h>

enum { COLUMNS_MAX = 33 };

struct arch {
	uint8_t word_size;
	uint8_t column_count;
	uint8_t sp, fp, pc;
	uint8_t pt_regs_index[COLUMNS_MAX]; // of each column's 64-bit word
	// Return addresses may carry a signature in their upper bits.
	bool signs_addresses;
	// The frame pointer may point anywhere in its frame, so it does not give the caller's sp.
	bool frame_record_floats;
	// A signal trampoline that has no CFI, and how far above sp it finds the columns, in order.
	const char *signal_trampoline;
	uint16_t signal_context_offset;
};

extern const struct arch arch_x86_64, arch_i386, arch_arm64;

// NULL for any other machine.
const struct arch *arch_of(const GElf_Ehdr *header);
// An x86-64 kernel runs both kinds of code; its pt_regs tell which this is.
const struct arch *arch_x86_of(const uint64_t *pt_regs);
