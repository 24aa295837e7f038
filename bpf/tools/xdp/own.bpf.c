// The XDP program for a device that has none. It reads packets only through helpers, which reach
// every buffer of a frame and need no CAP_PERFMON.
#include "bpf/tools/xdp/steps.h"

static __always_inline __u64 stage_packet(struct xdp_md *packet, struct xdp_stage *stage,
					  __u32 length, __u64 most)
{
	// Without CAP_PERFMON the verifier also follows mispredicted branches, so a comparison
	// cannot prove that the size fits and is not 0. This arithmetic can. It turns a size of 0
	// into 65,536, which the helper refuses.
	__u64 size = ((at_most(length, most) - 1) & XDP_STAGE_MAX) + 1;

	return bpf_xdp_load_bytes(packet, 0, stage->bytes, size) == 0 ? size : 0;
}

static __always_inline long submit(struct xdp_md *packet, struct xdp_stage *stage, __u32 length)
{
	struct xdp_record record = new_record(length, at_most(length, settings.snaplen));

	if (settings.job == XDP_JOB_PERF)
		return bpf_perf_event_output(packet, &perf_buffers, with_packet(record.captured),
					     &record, sizeof record);
	record.captured = stage_packet(packet, stage, length, settings.snaplen);
	stage->record = record;
	return submit_stage(stage);
}

SEC("xdp.frags")
int xdpprobe(struct xdp_md *packet)
{
	enum filter_outcome outcome = MATCHES;
	struct state state;
	__u32 length;

	if (!find_state(&state) || state.control->stopped)
		return XDP_PASS;
	add(&state.tally->packets, 1);
	length = bpf_xdp_get_buff_len(packet);
	if (settings.filtering)
		outcome = apply_filter(
			&state, stage_packet(packet, state.stage, length, filter_window()), length);
	if (outcome == UNDECIDED) {
		count_undecided(&state);
		return XDP_PASS;
	}
	if (outcome == DIFFERS) {
		// With --action, a packet that does not match is counted too, as XDP_PASS.
		if (settings.action == XDP_PASS)
			add(&state.tally->filtered, 1);
		else
			count_action(&state, XDP_PASS, length);
		return XDP_PASS;
	}
	if (is_counting())
		count_action(&state, settings.action, length);
	else
		after_submitting(&state, submit(packet, state.stage, length));
	return settings.action;
}
