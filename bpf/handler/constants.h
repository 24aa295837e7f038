// Keeps short strings from the read-only data of the probe's own file. Any read of the process's
// memory costs a third of a hit's handling, and many probes pass the same few literals.
//
// Such a string can change only if its page is unmapped or copied. x86 then has to flush the TLB,
// and counts that in the mm's tlb_gen. So a copy is right for as long as that count stands.
#pragma once

#include "bpf/handler/mapping.h"

// To find out whether a string is constant costs several reads, so it is done only now and then.
enum { CONSTANT_BITS = 5, HITS_BETWEEN_CHECKS = 64, LAST_READS = 4 };

struct constant {
	__u64 address;
	struct address_space space;
	__u64 size; // with the NUL
	__u64 words[SHORT_TEXT_MAX / 8];
};

struct kept_constants {
	struct constant places[1 << CONSTANT_BITS];
	__u64 last_reads[LAST_READS]; // the addresses of strings that were not kept
	__u32 read_count, check_count;
};

// The scratch of each CPU has one, and the spare ones have none.
MAP(kept_constants, BPF_MAP_TYPE_ARRAY, 4, sizeof(struct kept_constants), 0);

// A summary reads a string only in an expression.
static __always_inline bool keeps_constants(void)
{
	return KEEPS_CONSTANTS && settings.offsets.mm_tlb_generation &&
	       any_question_needs(FEATURE_STREAM | FEATURE_EXPRESSIONS);
}

// The verifier takes milliseconds over each path that loads task->mm, so a hit does this first.
static __always_inline struct address_space current_address_space(void)
{
	const void *mm;

	if (!keeps_constants())
		return (struct address_space){ 0 };
	mm = TASK_MEMBER(void *, current_task(), settings.offsets.task_mm);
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

// A later writer of the probe's file disarms it.
__noinline int is_constant(__u64 address, __u64 site)
{
	struct mapping code = { 0 };
	__u64 file = 0;

	bpf_find_vma(bpf_get_current_task_btf(), address, note_pristine_file, &file, 0);
	if (!file)
		return false;
	bpf_find_vma(bpf_get_current_task_btf(), site, copy_mapping, &code, 0);
	return file == code.file && !may_have_writer(file);
}

// Tries one of the last strings that were read. Its page is in memory after the generation was
// read, and so cannot go uncounted. Another thread may replace the mapping just before the read.
__noinline int keep_a_constant(struct scratch *scratch)
{
	struct kept_constants *kept;
	struct constant *place;
	__u64 address, site;
	long size;

	if (!scratch || !(kept = array_item(&kept_constants, scratch->index)))
		return 0;
	site = scratch->registers[MACHINE_IP];
	address = kept->last_reads[kept->check_count % LAST_READS];
	kept->last_reads[kept->check_count++ % LAST_READS] = 0;
	if (!address || address % TEXT_PAGE > TEXT_PAGE - SHORT_TEXT_MAX ||
	    !is_constant(address, site))
		return 0;
	place = place_for(kept, address, scratch->kernel.space.id);
	size = bpf_probe_read_user_str(place->words, SHORT_TEXT_MAX, (void *)address);
	place->address =
		size > 0 && size < SHORT_TEXT_MAX && is_constant(address, site) ? address : 0;
	place->space = scratch->kernel.space;
	place->size = size;
	return 0;
}

static __always_inline void look_for_constants(struct scratch *scratch)
{
	if (keeps_constants() && !(scratch->use_count % HITS_BETWEEN_CHECKS))
		keep_a_constant(scratch);
}

#if KEEPS_CONSTANTS
// Copies the string if it is kept and has room. One branch decides, as each multiplies the
// verifier's work.
static __always_inline bool copy_kept_constant(struct scratch *scratch, char *to, __u64 room,
					       __u64 address)
{
	const struct address_space *space = &scratch->kernel.space;
	const struct constant *place;
	struct kept_constants *kept;
	__u64 difference;

	if (!keeps_constants() || !(kept = array_item(&kept_constants, scratch->index)))
		return false;
	place = place_for(kept, address, space->id);
	difference = (place->address ^ address) | (place->space.id ^ space->id) |
		     (place->space.tlb_generation ^ space->tlb_generation) |
		     (room - place->size) >> 63;
	barrier_var(difference);
	if (difference) {
		kept->last_reads[kept->read_count++ % LAST_READS] = address;
		return false;
	}
	copy_short_text((loose_u64 *)to, place->words);
	scratch->kernel.copied_size = (long)place->size;
	return true;
}

static __always_inline long read_string_or_constant(struct scratch *scratch, char *to, __u64 size,
						    __u64 address)
{
	if (!copy_kept_constant(scratch, to, size, address))
		scratch->kernel.copied_size = read_string_if_present(to, size, address);
	// The size goes through memory, so that the verifier has one state to go on from.
	return *(volatile __s64 *)&scratch->kernel.copied_size;
}
#endif
