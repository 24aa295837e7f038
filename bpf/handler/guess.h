// Reads what an undeclared argument points to, until user space has judged whether that is text.
#pragma once

#include "bpf/handler/memory.h"

enum { LOWEST_MAPPING = 0x10000, ADDRESS_BITS = 48, REGION_BITS = 24 };

static __always_inline __u8 verdict_on(const struct step *step)
{
	return control.verdicts[step->detail];
}

// UTF-16, wchar_t text and an object that starts with a count such as 65 all read as one letter.
static __always_inline bool may_be_no_letter(const struct step *step, __u64 address)
{
	__u64 word = 0;

	if (address % 2 || !copy_if_present(&word, sizeof word, address))
		return false;
	if (word >> 16 & 0xffff)
		return true;
	return address % 4 == 0 && ((step->flags & STEP_KEY) || (word >> 32) - 1 < 0x10ffff);
}

// Appends the string if reading it is harmless, and returns its text flags. A read that faults
// costs twice the whole hit, and could wake a device, so the kernel is asked first what is at the
// address. The step remembers the region where that went well last.
__noinline int read_guess(struct slot *slot, struct step *step, __u64 address)
{
	struct record_text *text;
	struct work work;
	int flags = -1;

	if (IS_TRACEPOINT || !settings.guesses || !step || !work_in(&work, slot))
		return TEXT_UNKNOWN;
	if (address < LOWEST_MAPPING || address >> ADDRESS_BITS)
		return end_text(&work, 0, TEXT_UNKNOWN);
	text = record_at(&work, slot->cursor);
	set_source(slot, (struct text_source){ address, UNBOUNDED, .stops_at_nul = true,
					       .is_guess = true });
	if (step->immediate == address >> REGION_BITS)
		flags = read_present_string(&work, address, settings.string_max);
	if (flags < 0 && (flags = read_text(&work, settings.string_max)) != TEXT_UNKNOWN)
		step->immediate = address >> REGION_BITS;
	if (text->length == 1 && may_be_no_letter(step, address))
		text->flags |= TEXT_DOUBTFUL;
	return flags;
}
