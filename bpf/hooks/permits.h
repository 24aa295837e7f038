// Gives the permits of bpf/permit.h, and keeps them true.
#pragma once

#include "bpf/hooks/doorbell.h"
#include "bpf/permit.h"

// Threads that share one only wait longer.
struct permit_holder {
	__u64 identity_until_ns, memory_until_ns;
	__u64 has_waited;
} OWN_CACHE_LINE;

enum { PERMIT_HOLDERS = 1024, PERMIT_ROUNDS_MAX = 1 << 23 };

MAP(permit_holders, BPF_MAP_TYPE_ARRAY, 4, PERMIT_HOLDERS * sizeof(struct permit_holder), 0);

// The kernel's own constants, for x86-64.
enum {
	CALL_MMAP = 9,
	CALL_MPROTECT = 10,
	CALL_MUNMAP = 11,
	CALL_BRK = 12,
	CALL_MREMAP = 25,
	CALL_MADVISE = 28,
	CALL_SHMAT = 30,
	CALL_CLONE = 56,
	CALL_FORK = 57,
	CALL_VFORK = 58,
	CALL_EXIT = 60,
	CALL_SETUID = 105,
	CALL_SETREUID = 113,
	CALL_SETRESUID = 117,
	CALL_USELIB = 134,
	CALL_GETTID = 186,
	CALL_IO_DESTROY = 207,
	CALL_UNSHARE = 272,
	CALL_SETNS = 308,
	CALL_PKEY_MPROTECT = 329,
	CALL_RSEQ = 334,
	CALL_FIRST_NEW = 424, // io_uring, clone3, process_madvise, x32, and those yet to come
};

// The start of struct pt_regs.
struct call_arguments {
	__u64 others[7], fourth, r9, fifth, ax, cx, third, second, first;
};

enum change { CHANGES_IDENTITY = 1, CHANGES_MEMORY = 2, CHANGES_ALL = 3 };

static __always_inline struct permit_holder *own_permit_holder(void)
{
	struct permit_holder *holders = array_item(&permit_holders, 0);

	return holders ? holders + bpf_get_current_pid_tgid() % PERMIT_HOLDERS : NULL;
}

static long look_at_clock(__u32 round, __u64 *until_ns)
{
	(void)round;
	return bpf_ktime_get_ns() >= *until_ns ? LOOP_DONE : LOOP_ON;
}

static __always_inline void spin_until(__u64 until_ns)
{
	bpf_loop(PERMIT_ROUNDS_MAX, look_at_clock, &until_ns, 0);
}

static __always_inline bool is_in_member(void)
{
	return is_in_set(PID_SET_MEMBERS, current_pid_and_tid() >> 32);
}

struct page_facts {
	__u64 flags, file;
};

static long note_page_facts(void *task, void *vma, struct page_facts *facts)
{
	(void)task;
	facts->flags = TASK_MEMBER(__u64, vma, settings.offsets.vma_flags);
	facts->file = kernel_word((__u64)vma + settings.offsets.vma_file);
	return 0;
}

// No other thread or process has its memory, and no worker of io_uring can appear.
static __always_inline bool is_alone(__u64 task, __u64 mm)
{
	return (__u32)kernel_word(mm + settings.offsets.mm_users) == 1 &&
	       !(settings.offsets.task_io_uring &&
		 kernel_word(task + settings.offsets.task_io_uring));
}

static __always_inline bool has_rseq_in(__u64 task, __u64 start, __u64 size)
{
	return settings.offsets.task_rseq &&
	       kernel_word(task + settings.offsets.task_rseq) - start < size &&
	       (__u32)kernel_word(task + settings.offsets.task_rseq_signature) == RSEQ_SIGNATURE;
}

// Any file can be cut short by another process, except that of a running program.
static __always_inline bool vouches_for_page(const struct call_arguments *request)
{
	const __u64 readable = 0x1, writable = 0x2, shared = 0x80, userfaultfd = 0x1200,
		    device = 0x10004400, huge = 0x400000, protection_key = 0xfULL << 32;
	__u64 task = bpf_get_current_task(), mm = kernel_word(task + settings.offsets.task_mm);
	struct page_facts facts = { 0, 0 };
	char byte;

	bpf_find_vma(bpf_get_current_task_btf(), request->third, note_page_facts, &facts, 0);
	if ((facts.flags & (readable | shared | userfaultfd | device | huge | protection_key)) !=
	    readable)
		return false;
	if (request->second == PERMIT_CONSTANT)
		return !(facts.flags & writable);
	return (!facts.file || facts.file == kernel_word(mm + settings.offsets.mm_program)) &&
	       is_alone(task, mm) && has_rseq_in(task, request->fourth, request->fifth) &&
	       !bpf_probe_read_user(&byte, 1, (void *)request->third);
}

static __always_inline bool extend_permit(__u64 *place, __u64 until_ns)
{
	__u64 before = *(volatile __u64 *)place;

	return before >= until_ns || __sync_val_compare_and_swap(place, before, until_ns) == before;
}

// A refusal makes the stub ask less often. So one follows each delay, or a thread that keeps
// changing its mappings would be delayed each time.
static __always_inline void answer_request(struct permit_holder *holder,
					   const struct call_arguments *request)
{
	__u64 until_ns = bpf_ktime_get_ns() + control.scope.permit_ns;

	if (request->second == PERMIT_IDENTITY) {
		if (extend_permit(&holder->identity_until_ns, until_ns))
			return;
	} else if (holder->has_waited) {
		holder->has_waited = false;
	} else if (is_in_member() && vouches_for_page(request) &&
		   extend_permit(&holder->memory_until_ns, until_ns)) {
		return;
	}
	spin_until(until_ns);
}

static __always_inline void outwait_permits(struct permit_holder *holder, enum change change)
{
	__u64 identity_ns = change & CHANGES_IDENTITY ? holder->identity_until_ns : 0;
	__u64 memory_ns = change & CHANGES_MEMORY ? holder->memory_until_ns : 0;
	__u64 until_ns = identity_ns > memory_ns ? identity_ns : memory_ns, now;

	if (!until_ns || (now = bpf_ktime_get_ns()) >= until_ns || !is_in_member())
		return;
	if (now < memory_ns)
		holder->has_waited = true;
	spin_until(until_ns);
}

// What a call may change, by its number alone.
static __always_inline enum change change_by_number(__u32 number)
{
	const __u64 early_memory = 1ULL << CALL_MMAP | 1ULL << CALL_MPROTECT | 1ULL << CALL_MUNMAP |
				   1ULL << CALL_BRK | 1ULL << CALL_MREMAP | 1ULL << CALL_MADVISE |
				   1ULL << CALL_SHMAT;
	const __u64 early_all =
		1ULL << CALL_CLONE | 1ULL << CALL_FORK | 1ULL << CALL_VFORK | 1ULL << CALL_EXIT;

	if (number < 64)
		return early_all >> number & 1 ? CHANGES_ALL
					       : (early_memory >> number & 1) * CHANGES_MEMORY;
	if (number == CALL_SETUID || number == CALL_SETREUID || number == CALL_SETRESUID ||
	    number == CALL_UNSHARE || number == CALL_SETNS)
		return CHANGES_IDENTITY;
	return (number == CALL_PKEY_MPROTECT || number == CALL_RSEQ || number == CALL_USELIB ||
		number == CALL_IO_DESTROY) *
	       CHANGES_MEMORY;
}

// Of the newer calls, these are made often and change nothing. Whoever has used io_uring gets no
// permit to read.
static __always_inline bool is_harmless_new_call(__u32 number)
{
	enum { IO_URING_ENTER = 426, CLONE3 = 435, PROCESS_MADVISE = 440, LAST_KNOWN = 469 };

	return number >= IO_URING_ENTER && number <= LAST_KNOWN && number != CLONE3 &&
	       number != PROCESS_MADVISE;
}

// The commonest calls of an allocator take nothing away.
static __always_inline bool only_adds_memory(__u32 number, const struct call_arguments *arguments)
{
	enum { FIXED = 0x10, DONT_NEED = 4, FREE = 8 };
	__u64 task = bpf_get_current_task();

	if (number == CALL_MMAP)
		return !(arguments->fourth & FIXED);
	if (number == CALL_MADVISE)
		return (int)arguments->third == DONT_NEED || (int)arguments->third == FREE;
	return number == CALL_BRK &&
	       arguments->first >= kernel_word(kernel_word(task + settings.offsets.task_mm) +
					       settings.offsets.mm_break);
}

// This is on the path of every system call. Those made by `int $0x80` have other numbers, and so
// are all delayed.
static __always_inline void uphold_permits(__u32 number, const void *registers)
{
	enum { IS_32_BIT_CALL = 2 };
	bool is_native =
		!(TASK_MEMBER(__u32, bpf_get_current_task_btf(), settings.offsets.task_abi) &
		  IS_32_BIT_CALL);
	enum change change = is_native && (number < CALL_FIRST_NEW || is_harmless_new_call(number))
				     ? change_by_number(number)
				     : CHANGES_ALL;
	struct call_arguments arguments;
	struct permit_holder *holder;

	if ((!change && number != CALL_GETTID) || !(holder = own_permit_holder()))
		return;
	bpf_probe_read_kernel(&arguments, sizeof arguments, registers);
	if (!change && arguments.first == control.scope.permit_tag && arguments.first)
		answer_request(holder, &arguments);
	else if (change && !(is_native && only_adds_memory(number, &arguments)))
		outwait_permits(holder, change);
}

// A thread can also rename itself by writing to a file.
SEC("raw_tp/task_rename")
int on_rename(void *context)
{
	struct permit_holder *holder = own_permit_holder();

	(void)context;
	if (holder)
		outwait_permits(holder, CHANGES_IDENTITY);
	return 0;
}
