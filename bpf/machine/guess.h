// Reads what an undeclared argument points to, until user space has judged whether that is text.
#pragma once

#include "bpf/machine/text.h"

enum { LOWEST_MAPPING = 0x10000, ADDRESS_BITS = 48, REGION_BITS = 24 };

static __always_inline __u8 guess_type_of(const struct step *step)
{
	return control.guess_types[step->guess];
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
// costs twice the whole hit, and could wake a device, so read_with_care first asks what is at
// the address. The scratch remembers the region where that went well last.
SUBPROGRAM int read_guess(struct scratch *scratch, const struct step *step, __u64 address)
{
	struct record_text *text;
	struct work work;
	__u64 region, *known_region;
	int flags = -1;

	if (!CAN_FAULT || !any_question_needs(FEATURE_GUESS) || !step || !work_in(&work, scratch))
		return TEXT_UNKNOWN;
	if (address < LOWEST_MAPPING || address >> ADDRESS_BITS)
		return end_text(&work, 0, TEXT_UNKNOWN);
	text = record_at(&work, scratch->cursor);
	set_source(scratch, (struct text_source){ address, UNBOUNDED, .stops_at_nul = true,
						  .is_guess = true });
	region = (__u64)step->guess << 32 | address >> REGION_BITS | 1ULL << 63;
	known_region = &scratch->guess_regions[step->guess % 8];
	if (*known_region == region)
		flags = read_present_string(&work, address, step->immediate, false);
	if (flags < 0 && (flags = read_text(&work, step->immediate)) != TEXT_UNKNOWN)
		*known_region = region;
	if (text->length == 1 && may_be_no_letter(step, address))
		text->flags |= TEXT_DOUBTFUL;
	return flags;
}
