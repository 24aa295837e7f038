// The machine's hooks for memory. A page of the traced process is brought in only where that can do
// it no harm.
#pragma once

#include "bpf/handler/constants.h"

enum { FUSE_SUPER_MAGIC = 0x65735546, ELF_MAGIC = 0x464c457f, SEGMENT_GAP_PAGES_MAX = 4 };

static __always_inline bool is_kernel_address(__u64 address)
{
	return IS_TRACEPOINT && (__s64)address < 0;
}

static __always_inline void copy_bytes(void *to, __u64 size, const void *from)
{
	bpf_probe_read_kernel(to, size, from);
}

// Copying a string onto itself is how BPF measures it.
static __always_inline __u64 length_before_nul(char *text, __u64 most)
{
	return bpf_probe_read_kernel_str(text, most + 1, text) - 1;
}

static __always_inline bool read_if_present(void *to, __u64 size, __u64 address)
{
	return is_kernel_address(address) ? !bpf_probe_read_kernel(to, size, (void *)address)
					  : !bpf_probe_read_user(to, size, (void *)address);
}

static __always_inline long read_string_if_present(char *to, __u64 size, __u64 address)
{
	return is_kernel_address(address) ? bpf_probe_read_kernel_str(to, size, (void *)address)
					  : bpf_probe_read_user_str(to, size, (void *)address);
}

static __always_inline bool is_on_fuse(__u64 file)
{
	return file && magic_of(file) == FUSE_SUPER_MAGIC;
}

static __always_inline bool starts_as_elf(const struct mapping *mapping)
{
	__u64 file_start = mapping->start - mapping->page_offset * TEXT_PAGE;
	__u32 magic = 0;

	for (int gap = 0; gap < SEGMENT_GAP_PAGES_MAX && magic != ELF_MAGIC; gap++)
		bpf_probe_read_user(&magic, sizeof magic, (void *)file_start - gap * TEXT_PAGE);
	return magic == ELF_MAGIC;
}

// A guess may be no pointer at all, so it leaves devices alone, and brings in only pages of
// programs and libraries: literals live there, often untouched.
//
// The server of a FUSE file may be this very thread, or be waiting for it. Only the file system
// that holds the probe's own code is sure to answer.
__noinline int read_with_care(struct scratch *scratch, __u32 offset, __u32 size, __u64 address)
{
	struct mapping mapping;
	bool is_guess, is_program;
	struct work work;
	__u64 file;

	if (IS_TRACEPOINT || !could_be_readable(address) ||
	    address % TEXT_PAGE + size > TEXT_PAGE || !work_in(&work, scratch))
		return FETCH_FAILED;
	if (!find_mapping(scratch, address, &mapping))
		return FETCH_AGAIN;
	if ((mapping.flags & (VM_READ | VM_PFNMAP | VM_IO)) != VM_READ)
		return FETCH_FAILED;
	file = mapping.file;
	is_guess = any_question_needs(FEATURE_GUESS) && scratch->reader.source.is_guess;
	if (is_guess &&
	    copy_if_present(record_at(&work, offset), at_most(size, TEXT_PIECE), address))
		return FETCH_DONE;
	if (is_guess && (!file || (mapping.flags & VM_MAYSHARE)))
		return FETCH_FAILED;
	is_program = !is_guess || starts_as_elf(&mapping);
	if (!is_program || is_on_fuse(file)) {
		if (!find_mapping(scratch, scratch->registers[MACHINE_IP], &mapping))
			return FETCH_AGAIN;
		if (is_program ? file_system_of(mapping.file) != file_system_of(file)
			       : mapping.file != file)
			return FETCH_FAILED;
	}
	return copy_from_process(record_at(&work, offset), at_most(size, TEXT_PIECE), address)
		       ? FETCH_DONE
		       : FETCH_FAILED;
}
