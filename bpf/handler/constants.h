// Keeps short strings from the read-only data of the probe's own file. Any read of the process's
// memory costs a third of a hit's handling, and many probes pass the same few literals.
//
// Such a string can change only if its page is unmapped or copied. x86 then has to flush the TLB,
// and counts that in the mm's tlb_gen. So a copy is right for as long as that count stands. The
// including variant defines KEEPS_CONSTANTS, as the verifier takes time over this.
#pragma once

#include "bpf/handler/mapping.h"

#if !defined(KEEPS_CONSTANTS) || !defined(__TARGET_x86_64)
#undef KEEPS_CONSTANTS
#define KEEPS_CONSTANTS false
#endif

// To find out whether a string is constant costs several reads, so it is done only now and then.
// The period is prime, so that each string of a hit gets its turn.
enum { CONSTANT_BITS = 5, READS_BETWEEN_CHECKS = 61 };

struct address_space {
	__u64 id, tlb_generation;
};

struct constant {
	__u64 address;
	struct address_space space;
	__u64 size; // with the NUL
	__u64 words[SHORT_TEXT_MAX / 8];
};

struct kept_constants {
	struct constant places[1 << CONSTANT_BITS];
	__u32 unchecked_reads;
};

// The scratch of each CPU has one, and the spare ones have none.
MAP(kept_constants, BPF_MAP_TYPE_ARRAY, 4, sizeof(struct kept_constants), 0);

static __always_inline struct address_space current_address_space(void)
{
	const void *mm = TASK_MEMBER(void *, current_task(), settings.offsets.task_mm);

	if (!mm)
		return (struct address_space){ 0 };
	return (struct address_space){ TASK_MEMBER(__u64, mm, settings.offsets.mm_id),
				       TASK_MEMBER(__u64, mm, settings.offsets.mm_tlb_generation) };
}

static __always_inline struct constant *place_for(struct kept_constants *kept, __u64 address,
						  __u64 space_id)
{
	return &kept->places[(address + (space_id << 16)) * 0x9e3779b97f4a7c15 >>
			     (64 - CONSTANT_BITS)];
}

// The file behind the address, if the mapping is private and none of its pages has been written.
static long note_pristine_file(void *task, void *vma, __u64 *file)
{
	__u64 flags = kernel_word((__u64)vma + settings.offsets.vma_flags);

	(void)task;
	if ((flags & (VM_READ | VM_WRITE | VM_MAYSHARE | VM_PFNMAP | VM_IO)) == VM_READ &&
	    !kernel_word((__u64)vma + settings.offsets.vma_anonymous))
		*file = kernel_word((__u64)vma + settings.offsets.vma_file);
	return 0;
}

static long note_file(void *task, void *vma, __u64 *file)
{
	(void)task;
	*file = kernel_word((__u64)vma + settings.offsets.vma_file);
	return 0;
}

// A later writer of the probe's file disarms it.
static __always_inline bool is_constant(const struct scratch *scratch, __u64 address)
{
	__u64 file = 0, own_file = 0;

	bpf_find_vma(bpf_get_current_task_btf(), address, note_pristine_file, &file, 0);
	if (!file)
		return false;
	bpf_find_vma(bpf_get_current_task_btf(), scratch->registers[MACHINE_IP], note_file,
		     &own_file, 0);
	return file == own_file && !may_have_writer(file);
}

// The order matters: a page that is in memory after the generation was read cannot go uncounted.
__noinline int keep_if_constant(struct scratch *scratch, __u64 address)
{
	struct address_space space = current_address_space();
	struct kept_constants *kept;
	struct constant *constant;
	long size;

	if (!scratch || !(kept = array_item(&kept_constants, scratch->index)))
		return 0;
	kept->unchecked_reads = 0;
	if (address % TEXT_PAGE > TEXT_PAGE - SHORT_TEXT_MAX ||
	    bpf_probe_read_user(&size, 1, (void *)address) || !is_constant(scratch, address))
		return 0;
	constant = place_for(kept, address, space.id);
	size = bpf_probe_read_user_str(constant->words, SHORT_TEXT_MAX, (void *)address);
	constant->address = size > 0 && size < SHORT_TEXT_MAX ? address : 0;
	constant->space = space;
	constant->size = size;
	return 0;
}

// Copies the string if it is kept and has room, and returns its size with the NUL; or else 0.
static __always_inline long copy_kept_constant(struct scratch *scratch, char *to, __u64 room,
					       __u64 address)
{
	struct kept_constants *kept;
	const struct constant *constant;
	struct address_space space;

	if (!KEEPS_CONSTANTS || !settings.offsets.mm_tlb_generation ||
	    !(kept = array_item(&kept_constants, scratch->index)))
		return 0;
	space = current_address_space();
	constant = place_for(kept, address, space.id);
	if ((constant->address ^ address) | (constant->space.id ^ space.id) |
	    (constant->space.tlb_generation ^ space.tlb_generation)) {
		if (++kept->unchecked_reads == READS_BETWEEN_CHECKS)
			keep_if_constant(scratch, address);
		return 0;
	}
	copy_short_text((loose_u64 *)to, constant->words);
	return constant->size <= room ? (long)constant->size : 0;
}
