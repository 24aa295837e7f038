// Gives the permits of bpf/permit.h, and keeps them true.
#pragma once

#include "bpf/file.h"
#include "bpf/hooks/system_call.h"
#include "bpf/permit.h"
#include "bpf/vma.h"

// Threads that share one only wait longer.
struct permit_holder {
	__u64 identity_until_ns, memory_until_ns;
	__u64 has_waited;
	__u64 renamed_ns; // by when another thread will have done that
	// These two are for the whole process, and are kept by its first thread's holder.
	__u64 constants_until_ns, rewritten_ns;
} OWN_CACHE_LINE;

enum { PERMIT_HOLDERS = 1024, PERMIT_ROUNDS_MAX = 1 << 23 };

MAP(permit_holders, BPF_MAP_TYPE_ARRAY, 4, PERMIT_HOLDERS * sizeof(struct permit_holder), 0);

// The kernel's own constants, for x86-64.
enum {
	CALL_WRITE = 1,
	CALL_MMAP = 9,
	CALL_MPROTECT = 10,
	CALL_MUNMAP = 11,
	CALL_BRK = 12,
	CALL_PWRITE = 18,
	CALL_WRITEV = 20,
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
	CALL_PWRITEV = 296,
	CALL_SETNS = 308,
	CALL_PWRITEV2 = 328,
	CALL_PKEY_MPROTECT = 329,
	CALL_RSEQ = 334,
	CALL_IO_URING_SETUP = 425,
	CALL_CLONE3 = 435,
	CALL_PROCESS_MADVISE = 440,
	CALL_LAST_KNOWN = 469, // x32 calls and those yet to come may change anything
};

enum { MAP_IS_FIXED = 0x10 };

// The start of struct pt_regs.
struct call_arguments {
	__u64 others[7], fourth, r9, fifth, ax, cx, third, second, first;
};

enum change { CHANGES_NOTHING, CHANGES_IDENTITY, CHANGES_MEMORY, CHANGES_ALL };

// Where returns are hardened, each helper costs as much as dozens of loads. So the kernel's structs
// are read here by loads, which the verifier checks.
#define MEMBER(type, pointer, name) TASK_MEMBER(type, pointer, settings.offsets.name)

static __always_inline struct permit_holder *permit_holder_of(__u32 kernel_tid)
{
	struct permit_holder *holders = array_item(&permit_holders, 0);

	return holders ? holders + kernel_tid % PERMIT_HOLDERS : NULL;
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

static __always_inline bool is_in_member(const void *task)
{
	return is_in_set(PID_SET_MEMBERS, settings.pid_namespace
						  ? visible_pid(bpf_get_current_task())
						  : MEMBER(__u32, task, task_tgid));
}

struct page_facts {
	__u64 flags, file;
	bool can_be_cut;
};

// Another process can cut any file short, except that of a running program.
static long note_page_facts(void *task, void *vma, struct page_facts *facts)
{
	const void *file = MEMBER(void *, vma, vma_file);

	facts->flags = MEMBER(__u64, vma, vma_flags);
	facts->file = kernel_word((__u64)vma + settings.offsets.vma_file);
	if (file)
		facts->can_be_cut =
			file != MEMBER(void *, MEMBER(void *, task, task_mm), mm_program);
	return 0;
}

// No other thread or process has its memory, and no worker of io_uring can appear.
static __always_inline bool is_alone(const void *task)
{
	if (settings.offsets.task_io_uring && MEMBER(void *, task, task_io_uring))
		return false;
	return MEMBER(__u32, MEMBER(void *, task, task_mm), mm_users) == 1;
}

static __always_inline bool has_rseq_in(const void *task, __u64 start, __u64 size)
{
	const char *area;

	if (!settings.offsets.task_rseq ||
	    MEMBER(__u32, task, task_rseq_signature) != RSEQ_SIGNATURE)
		return false;
	area = MEMBER(void *, task, task_rseq);
	return (__u64)area >= start && (__u64)area < start + size;
}

static __always_inline bool vouches_for_page(void *task,
					     const volatile struct call_arguments *request)
{
	const __u64 unusual = VM_MAYSHARE | VM_UFFD_MISSING | VM_UFFD_WP | VM_PFNMAP | VM_IO |
			      VM_MIXEDMAP | VM_HUGETLB | VM_PKEY_BITS;
	struct page_facts facts = { 0 };
	char byte;

	bpf_find_vma(task, request->third, note_page_facts, &facts, 0);
	if ((facts.flags & (VM_READ | unusual)) != VM_READ)
		return false;
	if (request->second == PERMIT_CONSTANT)
		return !(facts.flags & VM_WRITE) && !(facts.file && may_have_writer(facts.file));
	return !facts.can_be_cut && is_alone(task) &&
	       has_rseq_in(task, request->fourth, request->fifth) &&
	       !bpf_probe_read_user(&byte, 1, (void *)request->third);
}

static __always_inline bool extend_permit(__u64 *place, __u64 until_ns)
{
	__u64 before = *(volatile __u64 *)place;

	return before >= until_ns || __sync_val_compare_and_swap(place, before, until_ns) == before;
}

static __always_inline bool extend_for_process(const void *task, __u64 now, __u64 until_ns)
{
	struct permit_holder *process = permit_holder_of(MEMBER(__u32, task, task_tgid));

	return process && extend_permit(&process->constants_until_ns, until_ns) &&
	       now >= *(volatile __u64 *)&process->rewritten_ns;
}

// A refusal makes the stub ask less often. So one follows each delay, or a thread that keeps
// changing its mappings would be delayed each time.
static __always_inline void answer_request(void *task, struct permit_holder *holder,
					   const volatile struct call_arguments *request)
{
	__u64 now = bpf_ktime_get_ns(), until_ns = now + control.scope.permit_ns;

	if (request->second == PERMIT_IDENTITY) {
		if (extend_permit(&holder->identity_until_ns, until_ns) &&
		    now >= *(volatile __u64 *)&holder->renamed_ns)
			return;
	} else if (holder->has_waited) {
		holder->has_waited = false;
	} else if (is_in_member(task) && vouches_for_page(task, request) &&
		   (request->second != PERMIT_CONSTANT ||
		    extend_for_process(task, now, until_ns)) &&
		   extend_permit(&holder->memory_until_ns, until_ns)) {
		return;
	}
	spin_until(until_ns);
}

static __always_inline void outwait_permits(const void *task, struct permit_holder *holder,
					    enum change change)
{
	__u64 identity_ns = change & CHANGES_IDENTITY ? holder->identity_until_ns : 0;
	__u64 memory_ns = change & CHANGES_MEMORY ? holder->memory_until_ns : 0;
	__u64 until_ns = identity_ns > memory_ns ? identity_ns : memory_ns, now;

	if (!until_ns || !is_in_member(task) || (now = bpf_ktime_get_ns()) >= until_ns)
		return;
	if (now < memory_ns)
		holder->has_waited = true;
	spin_until(until_ns);
}

static __always_inline bool is_write(__u32 number)
{
	return number == CALL_WRITE || number == CALL_PWRITE || number == CALL_WRITEV ||
	       number == CALL_PWRITEV || number == CALL_PWRITEV2;
}

// A write to /proc/self/mem passes over a page's protection.
static __always_inline bool may_rewrite_constants(void *task, __u32 number)
{
	enum { PROT_WRITE = 0x2, PROC_SUPER_MAGIC = 0x9fa0 };
	const volatile struct call_arguments *arguments = (void *)bpf_task_pt_regs(task);
	struct page_facts facts = { 0 };

	if (is_write(number))
		return magic_of(file_of_descriptor(arguments->first)) == PROC_SUPER_MAGIC;
	if (number == CALL_MMAP ? !(arguments->fourth & MAP_IS_FIXED)
				: !(arguments->third & PROT_WRITE))
		return false;
	return bpf_find_vma(task, arguments->first, note_page_facts, &facts, 0) == MAPPINGS_BUSY ||
	       facts.file;
}

// Any thread's call counts here. It may be preempted before it has its effect, so the process gets
// no permit for a long while.
static __always_inline void outwait_kept_constants(void *task, __u32 number)
{
	enum { REFUSAL_NS = 100 * 1000 * 1000 };
	struct permit_holder *process = permit_holder_of(MEMBER(__u32, task, task_tgid));

	if (!process || !process->constants_until_ns || !is_in_member(task) ||
	    !may_rewrite_constants(task, number))
		return;
	__sync_lock_test_and_set(&process->rewritten_ns, bpf_ktime_get_ns() + REFUSAL_NS);
	spin_until(*(volatile __u64 *)&process->constants_until_ns);
}

// The commonest calls of an allocator take nothing away.
static __always_inline bool only_adds_memory(const void *task, __u32 number,
					     const volatile struct call_arguments *arguments)
{
	enum { DONT_NEED = 4, FREE = 8 };

	if (number == CALL_MMAP)
		return !(arguments->fourth & MAP_IS_FIXED);
	if (number == CALL_MADVISE)
		return (int)arguments->third == DONT_NEED || (int)arguments->third == FREE;
	return number == CALL_BRK &&
	       arguments->first >= MEMBER(__u64, MEMBER(void *, task, task_mm), mm_break);
}

// Whoever has used io_uring gets no permit to read, so its calls are not listed.
static __always_inline enum change change_by(__u32 number)
{
	switch (number) {
	case CALL_MMAP ... CALL_BRK:
	case CALL_MREMAP:
	case CALL_MADVISE:
	case CALL_SHMAT:
	case CALL_USELIB:
	case CALL_IO_DESTROY:
	case CALL_PKEY_MPROTECT:
	case CALL_RSEQ:
	case CALL_PROCESS_MADVISE:
		return CHANGES_MEMORY;
	case CALL_SETUID:
	case CALL_SETREUID:
	case CALL_SETRESUID:
	case CALL_UNSHARE:
	case CALL_SETNS:
		return CHANGES_IDENTITY;
	case CALL_CLONE ... CALL_VFORK:
	case CALL_EXIT:
	case CALL_IO_URING_SETUP:
	case CALL_CLONE3:
		return CHANGES_ALL;
	default:
		return number > CALL_LAST_KNOWN ? CHANGES_ALL : CHANGES_NOTHING;
	}
}

// The same calls, as `int $0x80` numbers them. From 424 on, the numbers are alike.
static __always_inline bool changes_as_i386(__u32 number)
{
	switch (number) {
	case 1 ... 2:	  // exit, fork
	case 23:	  // setuid
	case 45:	  // brk
	case 70:	  // setreuid
	case 86:	  // uselib
	case 90 ... 91:	  // mmap, munmap
	case 117:	  // ipc
	case 120:	  // clone
	case 125:	  // mprotect
	case 163 ... 164: // mremap, setresuid
	case 190:	  // vfork
	case 192:	  // mmap2
	case 203:	  // setreuid32
	case 208:	  // setresuid32
	case 213:	  // setuid32
	case 219:	  // madvise
	case 246:	  // io_destroy
	case 310:	  // unshare
	case 346:	  // setns
	case 380:	  // pkey_mprotect
	case 386:	  // rseq
	case 397:	  // shmat
		return true;
	default:
		return false;
	}
}

// This is on the path of every system call, and for most it looks only at the number.
static __always_inline void uphold_permits(__u32 number)
{
	enum { IS_I386_CALL = 2 };
	const volatile struct call_arguments *arguments;
	enum change change = change_by(number);
	struct permit_holder *holder;
	bool is_i386;
	void *task;

	if (!change && number != CALL_GETTID && !is_write(number) && !changes_as_i386(number))
		return;
	task = bpf_get_current_task_btf();
	if (is_write(number) || number == CALL_MMAP || number == CALL_MPROTECT ||
	    number == CALL_PKEY_MPROTECT)
		outwait_kept_constants(task, number);
	is_i386 = MEMBER(__u32, task, task_abi) & IS_I386_CALL;
	if ((!is_i386 && !change && number != CALL_GETTID) ||
	    !(holder = permit_holder_of(MEMBER(__u32, task, task_tid))))
		return;
	if (is_i386) {
		outwait_permits(task, holder, CHANGES_ALL);
		return;
	}
	arguments = (void *)bpf_task_pt_regs(task);
	if (change && !only_adds_memory(task, number, arguments))
		outwait_permits(task, holder, change);
	else if (!change && arguments->first && arguments->first == control.scope.permit_tag)
		answer_request(task, holder, arguments);
}

// The new name is stored just after this. Until then, a thread that another renames gets no permit.
SEC("raw_tp/task_rename")
int on_rename(struct bpf_raw_tracepoint_args *context)
{
	struct permit_holder *holder =
		permit_holder_of(kernel_word(context->args[0] + settings.offsets.task_tid));
	const void *task = bpf_get_current_task_btf();

	if (!holder || !is_in_member(task))
		return 0;
	if (context->args[0] != bpf_get_current_task())
		__sync_lock_test_and_set(&holder->renamed_ns,
					 bpf_ktime_get_ns() + 2ULL * control.scope.permit_ns);
	outwait_permits(task, holder, CHANGES_IDENTITY);
	return 0;
}
