// The system call that the running thread is in, read from its saved registers.
#pragma once

#include "bpf/hooks/doorbell.h"

struct mmap_call {
	__u32 protection, flags, fd;
};

// The registers are indexes of 64-bit words in pt_regs.
#ifdef __TARGET_x86_64
enum { R10 = 7, R8 = 9, DX = 12, SI = 13, DI = 14, SYSCALL_NUMBER_REGISTER = 15, CS = 17 };

static __always_inline bool is_32_bit(void)
{
	enum { USER32_CS = 0x23 };

	return (__u16)user_register(CS) == USER32_CS;
}

#define NR_MMAP (is_32_bit() ? 192 : 9)
#define NR_EXIT_GROUP (is_32_bit() ? 252 : 231)

static __always_inline struct mmap_call read_mmap_call(void)
{
	bool has_32_bit_abi = is_32_bit();

	return (struct mmap_call){ user_register(DX), user_register(has_32_bit_abi ? SI : R10),
				   user_register(has_32_bit_abi ? DI : R8) };
}
#else
enum { SYSCALL_NUMBER_REGISTER = 35, NR_MMAP = 222, NR_EXIT_GROUP = 94 };

// The kernel has no uprobes for 32-bit programs.
static __always_inline bool is_32_bit(void)
{
	return false;
}

static __always_inline struct mmap_call read_mmap_call(void)
{
	return (struct mmap_call){ user_register(2), user_register(3), user_register(4) };
}
#endif

static __always_inline bool is_in_system_call(__u32 number)
{
	return (__u32)user_register(SYSCALL_NUMBER_REGISTER) == number;
}

static __always_inline __u64 own_files(void)
{
	return kernel_word(bpf_get_current_task() + settings.offsets.task_files);
}

// The descriptor that was opened last, unless one has been closed since; or a negative number.
static __always_inline int newest_descriptor(void)
{
	return (int)kernel_word(own_files() + settings.offsets.files_next_fd) - 1;
}

static __always_inline __u64 file_of_descriptor(__u32 fd)
{
	__u64 table = kernel_word(own_files() + settings.offsets.files_table);

	return kernel_word(kernel_word(table + settings.offsets.table_files) + 8ULL * fd);
}
