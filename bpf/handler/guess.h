// Whether an undeclared argument points to text. A read that faults costs twice the whole hit, and
// could wake a device or a userfaultfd, so the kernel is asked first what is at the address.
#pragma once

#include "bpf/handler/memory.h"

enum {
	LOWEST_MAPPING = 0x10000,
	ADDRESS_BITS = 48,
	REGION_BITS = 24,
	MISSES_BEFORE_SKIPPING = 64, // in one region; from then on, one hit in as many is checked
	BYTES_CHECKED = 64,
	SEGMENT_GAP_PAGES_MAX = 4,
	ELF_MAGIC = 0x464c457f,
	NOT_MAPPED = -2,
};

enum {
	VM_READ = 0x1,
	VM_MAYSHARE = 0x80,
	VM_UFFD_MISSING = 0x200,
	VM_PFNMAP = 0x400,
	VM_IO = 0x4000,
};

struct mapping_facts {
	__u64 flags, file, file_start;
};

static long learn_mapping(void *task, void *vma, struct mapping_facts *facts)
{
	(void)task;
	facts->flags = kernel_word((__u64)vma + control.offsets.vma_flags);
	facts->file = kernel_word((__u64)vma + control.offsets.vma_file);
	facts->file_start = kernel_word((__u64)vma + control.offsets.vma_start) -
			    kernel_word((__u64)vma + control.offsets.vma_page_offset) * TEXT_PAGE;
	return 0;
}

// While the address space is being changed the kernel does not say, and we take it as readable.
static __always_inline bool is_plain_memory(__u64 address, struct mapping_facts *facts)
{
	*facts = (struct mapping_facts){ .flags = VM_READ };
	return bpf_find_vma(bpf_get_current_task_btf(), address, learn_mapping, facts, 0) !=
		       NOT_MAPPED &&
	       (facts->flags & (VM_READ | VM_PFNMAP | VM_IO)) == VM_READ;
}

// Only a program's own image is brought in for a guess: literals live there, often untouched.
__noinline int is_program_image(__u64 address, __u64 site)
{
	struct mapping_facts facts, site_facts;
	__u32 magic = 0;

	if (!settings.guesses || !is_plain_memory(address, &facts) ||
	    (facts.flags & (VM_MAYSHARE | VM_UFFD_MISSING)) || !facts.file)
		return false;
	if (is_plain_memory(site, &site_facts) && site_facts.file == facts.file)
		return true;
	for (int gap = 0; gap < SEGMENT_GAP_PAGES_MAX && magic != ELF_MAGIC; gap++)
		bpf_probe_read_user(&magic, sizeof magic,
				    (void *)facts.file_start - gap * TEXT_PAGE);
	return magic == ELF_MAGIC;
}

// Walks slot->at up to slot->other_at, and stops short at what is not printable UTF-8.
static long check_character(__u32 round, struct work *work)
{
	const __u64 ones = 0x0101010101010101ULL;
	struct slot *slot = work->slot;
	__u64 word = *(__u64 *)record_at(work, slot->at);
	__u8 byte = word;

	(void)round;
	if (!(((word - ' ' * ones) | (word + ones) | word) & 0x80 * ones))
		slot->at += 8;
	else if ((byte >= ' ' && byte < 0x7f) || byte == '\t' || byte == '\n' || byte == '\r')
		slot->at += 1;
	else if ((word & 0xc0e0) == 0x80c0 && byte >= 0xc2)
		slot->at += 2;
	else if ((word & 0xc0c0f0) == 0x8080e0)
		slot->at += 3;
	else if ((word & 0xc0c0c0f8) == 0x808080f0)
		slot->at += 4;
	else
		return LOOP_DONE;
	return slot->at < slot->other_at ? LOOP_ON : LOOP_DONE;
}

static __always_inline bool is_printable(struct work *work, __u32 start)
{
	struct record_text *text = record_at(work, start);
	struct slot *slot = work->slot;

	slot->at = start + sizeof *text;
	slot->other_at = slot->at + at_most(text->length, BYTES_CHECKED);
	bpf_loop(BYTES_CHECKED, check_character, work, 0);
	return text->length && slot->at >= slot->other_at;
}

// Returns the text flags, or -1 with nothing appended.
static __always_inline int read_if_harmless(struct work *work, struct step *step, __u64 address)
{
	bool same_region = step->immediate == address >> REGION_BITS;
	struct mapping_facts facts;
	__u16 misses = step->detail;
	int flags = -1;

	if (same_region && misses >= MISSES_BEFORE_SKIPPING &&
	    work->slot->runs % MISSES_BEFORE_SKIPPING)
		return -1;
	if ((same_region && !misses) || is_plain_memory(address, &facts)) {
		flags = read_present_string(work, address, settings.string_max);
		if (flags < 0 && is_program_image(address, work->slot->registers[MACHINE_IP]))
			flags = read_by_pages(work->slot, address, settings.string_max, true);
	}
	// All threads share the step, so it is written only when the verdict changes.
	if (!same_region)
		step->immediate = address >> REGION_BITS;
	if (flags >= 0 ? misses : misses < MISSES_BEFORE_SKIPPING)
		step->detail = flags >= 0 ? 0 : misses + 1;
	return flags;
}

static __always_inline bool could_be_pointer(__u64 value)
{
	return value >= LOWEST_MAPPING && !(value >> ADDRESS_BITS);
}

__noinline int guess_text(struct slot *slot, struct step *step, __u64 address)
{
	struct work work;
	__u32 start;
	int flags;

	if (IS_TRACEPOINT || !settings.guesses || !step || !work_in(&work, slot))
		return TEXT_UNKNOWN;
	start = slot->cursor;
	flags = read_if_harmless(&work, step, address);
	if (flags >= 0 && is_printable(&work, start))
		return flags;
	slot->cursor = start;
	return end_text(&work, 0, TEXT_UNKNOWN);
}
