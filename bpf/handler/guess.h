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
	facts->flags = kernel_word((__u64)vma + settings.offsets.vma_flags);
	facts->file = kernel_word((__u64)vma + settings.offsets.vma_file);
	facts->file_start = kernel_word((__u64)vma + settings.offsets.vma_start) -
			    kernel_word((__u64)vma + settings.offsets.vma_page_offset) * TEXT_PAGE;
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

// A high bit in each byte that is not printable ASCII; right up to and including the first such.
static __always_inline __u64 unusual_bytes(__u64 word)
{
	const __u64 ones = 0x0101010101010101ULL;

	return ((word - ' ' * ones) | (word + ones) | word) & 0x80 * ones;
}

// Walks slot->at up to slot->other_at, and stops short at what is not printable UTF-8.
static long check_character(__u32 round, struct work *work)
{
	struct slot *slot = work->slot;
	__u64 word = *(__u64 *)record_at(work, slot->at);
	__u8 byte = word;

	(void)round;
	if (!unusual_bytes(word))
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

__noinline int is_printable_utf8(struct slot *slot, __u32 from, __u32 to)
{
	struct work work;

	if (!settings.guesses || !work_in(&work, slot))
		return false;
	slot->at = from;
	slot->other_at = to;
	bpf_loop(BYTES_CHECKED, check_character, &work, 0);
	return slot->at >= to;
}

// Judges the text that starts there by its first bytes. Plain ASCII needs no call.
static __always_inline bool is_printable(const struct work *work, __u32 start)
{
	const struct record_text *text = record_at(work, start);
	const __u64 *words = (const void *)(text + 1);
	__u64 length = text->length, unusual = 0;

	if (!length)
		return false;
	length = at_most(length, BYTES_CHECKED);
	for (__u64 i = 0; i < BYTES_CHECKED / 8 && i < length / 8; i++)
		unusual |= unusual_bytes(words[i]);
	unusual |= unusual_bytes(words[length / 8]) & ((1ULL << length % 8 * 8) - 1);
	return !unusual ||
	       is_printable_utf8(work->slot, start + sizeof *text, start + sizeof *text + length);
}

// An object that starts with a count such as 65 reads as "A", and as a key would merge with others.
static __always_inline bool is_small_number(const struct step *step, const struct record_text *text,
					    __u64 address)
{
	__u32 word = 0;

	return settings.has_key && (step->flags & STEP_KEY) && text->length == 1 &&
	       !bpf_probe_read_user(&word, sizeof word, (void *)address) && word <= 0xff;
}

// The step remembers the region of the last value, and how many in a row were not readable.
static __always_inline bool was_readable(const struct step *step, __u64 address)
{
	return step->immediate == address >> REGION_BITS && !step->detail;
}

static __always_inline bool is_worth_guessing(const struct slot *slot, const struct step *step,
					      __u64 value)
{
	if (IS_TRACEPOINT || value < LOWEST_MAPPING || value >> ADDRESS_BITS)
		return false;
	return step->immediate != value >> REGION_BITS || step->detail < MISSES_BEFORE_SKIPPING ||
	       slot->runs % MISSES_BEFORE_SKIPPING == 0;
}

// Appends the string if reading it is harmless, and returns its text flags; otherwise -1.
__noinline int read_unproven(struct slot *slot, struct step *step, __u64 address)
{
	struct mapping_facts facts;
	struct work work;
	int flags = -1;
	__u16 misses;

	if (IS_TRACEPOINT || !settings.guesses || !step || !work_in(&work, slot))
		return -1;
	if (is_plain_memory(address, &facts)) {
		flags = read_present_string(&work, address, settings.string_max);
		if (flags < 0 && is_program_image(address, slot->registers[MACHINE_IP]))
			flags = read_by_pages(slot, address, settings.string_max, true);
	}
	// All threads share the step, so it is written only when the verdict changes.
	misses = step->detail;
	if (step->immediate != address >> REGION_BITS)
		step->immediate = address >> REGION_BITS;
	if (flags >= 0 ? misses : misses < MISSES_BEFORE_SKIPPING)
		step->detail = flags >= 0 ? 0 : misses + 1;
	return flags;
}
