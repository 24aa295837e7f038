// Watches another XDP program: the packet as it enters, before any rewriting, then the verdict.
#include "bpf/xdp_steps.h"

#include <bpf/bpf_core_read.h>

// The fields that we use of the kernel's types; libbpf finds where they really are.
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct list_head {
	struct list_head *next;
};

struct net {
	__u64 net_cookie;
};

struct net_device {
	int ifindex;
	unsigned int flags;
	struct {
		struct net *net;
	} nd_net;
	struct {
		struct list_head upper;
	} adj_list;
};

struct netdev_adjacent {
	struct net_device *dev;
	struct list_head list;
};

struct xdp_rxq_info {
	struct net_device *dev;
};

struct xdp_buff {
	void *data, *data_end;
	struct xdp_rxq_info *rxq;
};
#pragma clang attribute pop

enum { IFF_SLAVE = 0x800 };

// A bond's program runs on its ports, each of which has the bond as its first upper device.
static __always_inline __u32 master_ifindex(struct net_device *port)
{
	char *link = (char *)BPF_CORE_READ(port, adj_list.upper.next);
	struct netdev_adjacent *upper =
		(void *)(link - bpf_core_field_offset(struct netdev_adjacent, list));

	return BPF_CORE_READ(upper, dev, ifindex);
}

// One program can serve many devices, in many namespaces.
static __always_inline bool is_our_device(struct net_device *device)
{
	return device->nd_net.net->net_cookie == settings.netns_cookie &&
	       ((__u32)device->ifindex == settings.ifindex ||
		(device->flags & IFF_SLAVE && master_ifindex(device) == settings.ifindex));
}

// A tracing program can copy only from a frame's first buffer.
static __always_inline __u64 stage_packet(struct xdp_buff *packet, struct xdp_stage *stage,
					  __u64 most)
{
	__u64 size = at_most((char *)packet->data_end - (char *)packet->data, most);

	return bpf_probe_read_kernel(stage->bytes, size, packet->data) == 0 ? size : 0;
}

SEC("fentry")
int xdpprobe_enter(void **arguments)
{
	struct xdp_buff *packet = arguments[0];
	struct xdp_stage *stage;
	struct state state;
	__u32 length;

	if (!is_our_device(packet->rxq->dev) || !find_state(&state) || state.control->stopped)
		return 0;
	add(&state.tally->packets, 1);
	stage = state.stage;
	length = bpf_xdp_get_buff_len(arguments[0]);
	if (settings.filtering) {
		enum judgement judgement =
			judge(&state, stage_packet(packet, stage, filter_window()), length);

		if (judgement == DIFFERS)
			add(&state.tally->filtered, 1);
		if (judgement != MATCHES)
			return 0;
	}
	if (is_counting()) {
		stage->record.length = length;
	} else if (settings.job == XDP_JOB_RING) {
		stage->record = new_record(length, stage_packet(packet, stage, settings.snaplen));
	} else {
		struct xdp_record record = new_record(length, at_most(length, settings.snaplen));

		if (bpf_xdp_output(packet, &perf_buffers, with_packet(record.captured), &record,
				   sizeof record)) {
			add(&state.tally->lost, 1);
			return 0;
		}
	}
	stage->awaits_verdict = true;
	return 0;
}

SEC("fexit")
int xdpprobe_exit(void **arguments)
{
	__u64 verdict = (__u32)(long)arguments[1];
	struct state state;

	if (!find_state(&state) || !state.stage->awaits_verdict)
		return 0;
	state.stage->awaits_verdict = false;
	// Drivers treat a number that is no action as XDP_ABORTED.
	barrier_var(verdict);
	if (verdict >= XDP_ACTIONS)
		verdict = XDP_ABORTED;
	if (is_counting()) {
		count_action(&state, verdict, state.stage->record.length);
	} else if (settings.job == XDP_JOB_RING) {
		state.stage->record.verdict = verdict;
		after_submitting(&state, submit_stage(state.stage));
	} else {
		struct xdp_record record = { .verdict = verdict };

		after_submitting(&state, bpf_xdp_output(arguments[0], &perf_buffers, with_packet(0),
							&record, sizeof record));
	}
	return 0;
}
