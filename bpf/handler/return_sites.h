// Has usdtprobe arm a return address, the first time that a call needs it.
//
// The thread waits here and not under ptrace, so that its span starts only afterwards.
#pragma once

#include "bpf/handler/mapping.h"
#include "bpf/return_site.h"

#if CAN_DEFER

MAP(return_sites, BPF_MAP_TYPE_HASH, sizeof(struct return_site_key), 8, BPF_F_NO_PREALLOC);
MAP(return_requests, BPF_MAP_TYPE_RINGBUF, 0, 0, 0);

enum { RETURN_SITE_ROUNDS_MAX = 1 << 23 };

struct return_site_search {
	struct scratch *scratch;
	struct return_site_request request;
};

static long locate_return_site(__u32 round, struct return_site_search *search)
{
	struct return_site_request *request = &search->request;
	struct mapping mapping;

	(void)round;
	if (!find_mapping(search->scratch, request->address, &mapping))
		return LOOP_ON;
	if (mapping.file) {
		request->key.inode = kernel_word(mapping.file + settings.offsets.file_inode);
		request->key.page_offset = mapping.page_offset;
		request->key.distance = request->address - mapping.start;
	}
	return LOOP_DONE;
}

// Leaves the running process in the key, unless there is an entry for all.
static __always_inline __u64 return_site_state(struct return_site_search *search)
{
	struct return_site_key *key = &search->request.key;
	const __u64 *state;

	key->pid = 0;
	if ((state = bpf_map_lookup_elem(&return_sites, key)))
		return *state;
	key->pid = search->scratch->pid;
	state = bpf_map_lookup_elem(&return_sites, key);
	return state ? *state : RETURN_SITE_UNASKED;
}

static __always_inline void ask_for_return_site(struct return_site_request *request)
{
	const __u64 *pause_ns = bpf_map_lookup_elem(&return_sites, RETURN_SITE_PAUSE);
	__u64 deadline_ns = bpf_ktime_get_ns();

	if (!pause_ns || *pause_ns < deadline_ns)
		deadline_ns += settings.return_site_patience_ns;
	if (!bpf_map_update_elem(&return_sites, &request->key, &deadline_ns, BPF_NOEXIST) &&
	    bpf_ringbuf_output(&return_requests, request, sizeof *request, BPF_RB_FORCE_WAKEUP))
		bpf_map_delete_elem(&return_sites, &request->key);
}

static long look_for_answer(__u32 round, struct return_site_search *search)
{
	__u64 state = return_site_state(search);
	char byte;

	if (state <= RETURN_SITE_REFUSED || *(volatile __u32 *)&control.is_stopped)
		return LOOP_DONE;
	if (bpf_ktime_get_ns() > state) {
		state = PAUSE_UNTIL_ANSWERED;
		if (round)
			bpf_map_update_elem(&return_sites, RETURN_SITE_PAUSE, &state, BPF_ANY);
		return LOOP_DONE;
	}
	// This may sleep, so even a kernel without preemption lets other threads run.
	copy_from_process(&byte, sizeof byte, search->request.address);
	return LOOP_ON;
}

SUBPROGRAM int await_return_site(struct scratch *scratch, __u64 address)
{
	struct return_site_search search = { .scratch = scratch };
	__u64 state;

	if (!any_question_needs(FEATURE_CALLS) || !scratch)
		return false;
	search.request.address = address;
	search.request.tid = scratch->tid;
	bpf_loop(MAPPING_TRIES, locate_return_site, &search, 0);
	if (!search.request.key.inode)
		return false;
	state = return_site_state(&search);
	if (state == RETURN_SITE_UNASKED)
		ask_for_return_site(&search.request);
	else if (state <= RETURN_SITE_REFUSED)
		return state == RETURN_SITE_ARMED;
	bpf_loop(RETURN_SITE_ROUNDS_MAX, look_for_answer, &search, 0);
	// The plans that follow read the clock anew.
	scratch->time_ns = 0;
	return return_site_state(&search) == RETURN_SITE_ARMED;
}

#endif
