// Questions at one site often want the same string. A short one is read only once for each hit.
#pragma once

#include "bpf/machine/text.h"

static __always_inline struct recent_string *recent_string_for(struct scratch *scratch,
							       __u64 address)
{
	return &scratch->recent_strings[(address * 0x9e3779b97f4a7c15 >> 32) % RECENT_STRINGS];
}

// As read_present_string.
static __always_inline int read_string_once(const struct work *work, __u64 address, __u64 room)
{
	struct scratch *scratch = work->scratch;
	struct recent_string *recent = recent_string_for(scratch, address);
	struct record_text *text = record_at(work, scratch->cursor);
	int flags;

	if (recent->address == address && recent->use_count == scratch->use_count) {
		copy_short_text((loose_u64 *)(text + 1), (const loose_u64 *)recent->words);
		return recent->length > room ? end_text(work, room, TEXT_CUT)
					     : end_text(work, recent->length, 0);
	}
	flags = read_present_string(work, address, room, false);
	if (!flags && text->length <= SHORT_TEXT_MAX) {
		recent->address = address;
		recent->use_count = scratch->use_count;
		recent->length = text->length;
		copy_short_text((loose_u64 *)recent->words, (const loose_u64 *)(text + 1));
	}
	return flags;
}
