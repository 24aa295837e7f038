// Which link, if any, reports a hit.
#pragma once

#include "bpf/target.h"

// Which link last reported a thread's hit, while links overlap.
struct last_report {
	__u32 overlap, first_step, generation;
};

MAP(last_reports, BPF_MAP_TYPE_LRU_HASH, 4, sizeof(struct last_report), 0);

// The kernel runs a site's links newest first, so an older one finds the newer one's note.
__noinline int is_first_to_report(__u64 cookie)
{
	struct last_report own = { control.scope.overlap, cookie, cookie >> (32 + PID_BITS) };
	__u32 tid = bpf_get_current_pid_tgid();
	struct last_report *last = bpf_map_lookup_elem(&last_reports, &tid);

	if (last && last->overlap == own.overlap && last->first_step == own.first_step &&
	    (last->generation - own.generation - 1) % GENERATIONS < GENERATIONS / 2)
		return false;
	bpf_map_update_elem(&last_reports, &tid, &own, BPF_ANY);
	return true;
}

// Whether the link with this cookie is to report a hit of the running process.
static __always_inline bool is_in_scope(__u64 cookie, __u32 pid)
{
	__u32 linked_pid = (cookie >> 32) % PIDS_MAX;

	if (linked_pid && linked_pid != pid)
		return false;
	if ((!linked_pid || settings.scope == SCOPE_CGROUP) && !is_target(pid))
		return false;
	return IS_TRACEPOINT || settings.scope == SCOPE_EVERYONE || !control.scope.overlap ||
	       is_first_to_report(cookie);
}
