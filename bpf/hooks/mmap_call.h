// The arguments of the mmap that the running thread is in.
#pragma once

#include "bpf/hooks/doorbell.h"

struct mmap_call {
	__u32 protection, flags, fd;
};

#ifdef __TARGET_x86_64
static __always_inline bool read_mmap_call(struct mmap_call *call)
{
	enum { R10 = 7, R8 = 9, DX = 12, SI = 13, DI = 14, NUMBER = 15, CS = 17 };
	enum { MMAP = 9, MMAP2_32 = 192, CS_32_BIT = 0x23 };
	__u64 number = user_register(NUMBER);
	bool is_32_bit = (__u16)user_register(CS) == CS_32_BIT;

	if (number != (is_32_bit ? MMAP2_32 : MMAP))
		return false;
	*call = (struct mmap_call){ user_register(DX), user_register(is_32_bit ? SI : R10),
				    user_register(is_32_bit ? DI : R8) };
	return true;
}
#else
static __always_inline bool read_mmap_call(struct mmap_call *call)
{
	enum { NUMBER = 35, MMAP = 222 };

	if ((__u32)user_register(NUMBER) != MMAP)
		return false;
	*call = (struct mmap_call){ user_register(2), user_register(3), user_register(4) };
	return true;
}
#endif

static __always_inline __u64 inode_of_descriptor(__u32 fd)
{
	__u64 files = kernel_word(bpf_get_current_task() + settings.offsets.task_files);
	__u64 table = kernel_word(files + settings.offsets.files_table);
	__u64 file = kernel_word(kernel_word(table + settings.offsets.table_files) + 8ULL * fd);

	return kernel_word(file + settings.offsets.file_inode);
}
