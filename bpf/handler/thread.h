// The machine's hooks for the thread that has hit the probe.
#pragma once

#include "bpf/handler/machine.h"
#include "bpf/thread_clock.h"

static __always_inline __u64 clock_ns(void)
{
	return bpf_ktime_get_ns();
}

// The helper for this makes three calls, and a recording needs it at every hit.
static __always_inline __u32 current_uid(void)
{
	const void *cred = TASK_MEMBER(void *, current_task(), settings.offsets.task_cred);

	return TASK_MEMBER(__u32, cred, settings.offsets.cred_uid);
}

static __always_inline __u32 current_cpu(void)
{
	return bpf_get_smp_processor_id();
}

// An i386 program's C library takes the thread's first segment descriptor, whose base is in three
// parts.
static __always_inline __u64 thread_base(bool is_i386)
{
	__u64 task = bpf_get_current_task();
	__u64 word = kernel_word(
		task + (is_i386 ? settings.offsets.task_tls : settings.offsets.task_fs_base));

	return is_i386 ? (word >> 16 & 0xffffff) | word >> 56 << 24 : word;
}

static __always_inline bool read_off_cpu(struct off_cpu *totals)
{
	__u64 task = bpf_get_current_task();
	struct thread_clock *clock = bpf_map_lookup_elem(&thread_clocks, &task);

	if (!clock) {
		*totals = (struct off_cpu){ 0 };
		return !bpf_map_update_elem(&thread_clocks, &task, control.empty_piece,
					    BPF_NOEXIST);
	}
	catch_up(clock);
	*totals = clock->off_cpu.totals;
	return true;
}

static __always_inline void count_open_stems(const struct scratch *scratch, int change,
					     bool is_start)
{
	__u64 task = bpf_get_current_task();
	struct thread_clock *clock = bpf_map_lookup_elem(&thread_clocks, &task);

	if (!clock)
		return;
	clock->wakeup.sleeper.pid = scratch->pid;
	clock->wakeup.sleeper.tid = scratch->tid;
	if (is_start)
		clock->wakeup.last_start_ns = scratch->time_ns;
	if (!clock->open_stems)
		clock->wakeup.inside_since_ns = scratch->time_ns;
	// A later question may take any hit for a START, so a recording has all sleeps.
	if (any_question_needs(FEATURE_RECORD))
		clock->open_stems = 1;
	else if (clock->open_stems || change > 0)
		clock->open_stems += change;
}

static __always_inline void copy_comm(loose_u64 *to)
{
	void *task = current_task();

	to[0] = TASK_MEMBER(__u64, task, settings.offsets.task_comm);
	to[1] = TASK_MEMBER(__u64, task, settings.offsets.task_comm + 8);
}

static __always_inline void copy_user_registers(const struct scratch *scratch,
						__u64 to[MACHINE_REGISTERS])
{
	copy_bytes(to, MACHINE_REGISTERS * sizeof *to,
		   IS_TRACEPOINT ? (const void *)bpf_task_pt_regs(current_task())
				 : scratch->registers);
}
