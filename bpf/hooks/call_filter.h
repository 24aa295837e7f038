// Tells which system calls a thread's seccomp filters are sure to allow.
//
// The kernel has worked that out as each filter was added, to skip them for such calls. To read its
// answer needs no ptrace, and so no pause of each thread.
#pragma once

#include "bpf/hooks/system_call.h"

// The descriptor is that of its folder in /proc. Returns 0 if it is gone.
static __always_inline __u64 task_of_folder(__u32 fd)
{
	__u64 inode = kernel_word(file_of_descriptor(fd) + settings.offsets.file_inode);
	__u64 pid = kernel_word(inode + (__s32)settings.offsets.proc_inode_pid);
	__u64 task =
		kernel_word(pid + settings.offsets.pid_tasks) - settings.offsets.task_pid_links;

	return pid && kernel_word(task + settings.offsets.task_pid) == pid ? task : 0;
}

// usdtprobe runs this itself. It returns an enum filter_finding.
SEC("raw_tp")
int find_call_filter(struct bpf_raw_tracepoint_args *context)
{
	enum { MODE_DISABLED, MODE_STRICT, MODE_FILTER };
	__u64 task = task_of_folder(context->args[0]), filter;
	__u32 mode = kernel_word(task + settings.offsets.task_seccomp_mode);

	if (!settings.offsets.task_seccomp_mode || (task && mode == MODE_DISABLED))
		return FILTER_NONE;
	filter = kernel_word(task + settings.offsets.task_seccomp_filter);
	if (!task || (mode == MODE_FILTER && !filter))
		return FILTER_THREAD_GONE;
	if (mode != MODE_FILTER || !settings.offsets.filter_allowed_calls ||
	    bpf_probe_read_kernel(&control.scope.found_calls, sizeof control.scope.found_calls,
				  (void *)(filter + settings.offsets.filter_allowed_calls)))
		return FILTER_UNKNOWN;
	return FILTER_FOUND;
}
