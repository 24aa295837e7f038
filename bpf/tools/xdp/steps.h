// The maps and steps that are the same whether we are the XDP program or watch another.
#pragma once

#include "bpf/bound.h"
#include "bpf/ring.h"
#include "bpf/tools/xdp/layout.h"

#include <stdbool.h>

char LICENSE[] SEC("license") = "Dual BSD/GPL";

const volatile struct xdp_settings settings SEC(".rodata.settings");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct xdp_control);
} control_words SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct xdp_tally);
} cpu_tally SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct xdp_tally);
} shared_tally SEC(".maps");

// Indexed by CPU, as a stage is too large for a per-CPU array.
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct xdp_stage);
} stages SEC(".maps");

// With the perf transport it carries only wake-ups.
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
} perf_buffers SEC(".maps");

struct state {
	struct xdp_control *control;
	struct xdp_tally *tally;
	struct xdp_stage *stage;
};

static long (*const run_filter)(struct xdp_stage *stage) = (void *)XDP_FILTER_CALL;

static __always_inline bool find_state(struct state *state)
{
	__u32 first = 0, cpu = bpf_get_smp_processor_id();

	state->control = bpf_map_lookup_elem(&control_words, &first);
	state->stage = bpf_map_lookup_elem(&stages, &cpu);
	if (settings.job == XDP_JOB_COUNT_SHARED)
		state->tally = bpf_map_lookup_elem(&shared_tally, &first);
	else
		state->tally = bpf_map_lookup_elem(&cpu_tally, &first);
	return state->control && state->stage && state->tally;
}

static __always_inline bool is_counting(void)
{
	return settings.job >= XDP_JOB_COUNT_PER_CPU;
}

static __always_inline void add(__u64 *counter, __u64 amount)
{
	if (settings.job == XDP_JOB_COUNT_SHARED)
		__sync_fetch_and_add(counter, amount);
	else
		*counter += amount;
}

static __always_inline void count_action(const struct state *state, __u32 action, __u32 length)
{
	add(&state->tally->actions[action].bytes, length);
	add(&state->tally->actions[action].packets, 1);
}

static __always_inline __u64 filter_window(void)
{
	return at_most(settings.filter_reach, XDP_STAGE_MAX);
}

enum filter_outcome { MATCHES, DIFFERS, UNDECIDED };

// Runs the filter on the `size` bytes in the stage. The outcome is undecided if the filter loops
// too often, or reads a part of the packet that could not be copied to the stage.
static __always_inline enum filter_outcome apply_filter(const struct state *state, __u32 size,
							__u32 length)
{
	long result;

	state->stage->size = size;
	state->stage->record.length = length;
	result = run_filter(state->stage);
	if (result == XDP_FILTER_ACCEPT)
		return MATCHES;
	if (result == XDP_FILTER_REJECT || (result == XDP_FILTER_OUT_OF_BYTES &&
					    (size >= length || size >= settings.filter_reach)))
		return DIFFERS;
	return UNDECIDED;
}

static __always_inline void count_undecided(const struct state *state)
{
	add(&state->tally->lost, 1);
	add(&state->tally->undecided, 1);
}

static __always_inline struct xdp_record new_record(__u32 length, __u16 captured)
{
	return (struct xdp_record){
		.time_ns = settings.wall_clock ? bpf_ktime_get_tai_ns() : bpf_ktime_get_ns(),
		.length = length,
		.captured = captured,
		.verdict = XDP_NO_VERDICT,
	};
}

// The flags that append the packet's first bytes to a perf sample.
static __always_inline __u64 with_packet(__u64 size)
{
	return BPF_F_CURRENT_CPU | size << 32;
}

static __always_inline long submit_stage(struct xdp_stage *stage)
{
	return bpf_ringbuf_output(&ring, &stage->record,
				  sizeof stage->record + stage->record.captured, BPF_RB_NO_WAKEUP);
}

static __always_inline void after_submitting(const struct state *state, long error)
{
	if (error) {
		add(&state->tally->lost, 1);
		return;
	}
	if (settings.limit &&
	    __sync_fetch_and_add(&state->control->submitted, 1) + 1 >= settings.limit)
		state->control->stopped = 1;
	ring_wake_reader(&ring, &state->control->reader_asleep);
}
