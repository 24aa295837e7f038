// Watches another XDP program: the packet as it enters, then the verdict and the packet as it
// leaves.
#include "bpf/tools/xdp/steps.h"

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

// What the fentry program tells the fexit program. Whether a packet is lost or filtered depends on
// its verdict, so only the exit counts a loss.
enum entry_result {
	ENTRY_NONE, // the packet is not ours, or is filtered
	ENTRY_STAGED,
	ENTRY_SENT, // to the perf buffer
	ENTRY_FOUND_NO_ROOM,
	ENTRY_UNDECIDED,
};

static __always_inline __u64 first_buffer_size(const struct xdp_buff *packet)
{
	return (char *)packet->data_end - (char *)packet->data;
}

// A tracing program can copy only from a frame's first buffer.
static __always_inline __u64 copy_packet(struct xdp_buff *packet, __u8 *bytes, __u64 most)
{
	__u64 size = at_most(first_buffer_size(packet), most);

	return bpf_probe_read_kernel(bytes, size, packet->data) == 0 ? size : 0;
}

static __always_inline struct xdp_record record_at(enum xdp_point point, __u32 length,
						   __u16 captured)
{
	struct xdp_record record = new_record(length, captured);

	record.point = settings.points & XDP_AT_EXIT ? point : 0;
	return record;
}

static __always_inline long send_packet(struct xdp_buff *packet, struct xdp_record *record)
{
	return bpf_xdp_output(packet, &perf_buffers, with_packet(record->captured), record,
			      sizeof *record);
}

// With --verdict, the packet is kept in the stage until its verdict is known, so that unwanted
// packets take no room in the perf buffer. A multi-buffer frame cannot be copied to the stage, so
// it is sent at once, and the reader skips it if no verdict follows.
static __always_inline enum entry_result capture_entry(struct xdp_buff *packet,
						       struct xdp_stage *stage, __u32 length)
{
	__u64 wanted = at_most(length, settings.snaplen);
	struct xdp_record record;

	if (settings.job == XDP_JOB_RING ||
	    (settings.hidden_verdicts && wanted <= first_buffer_size(packet))) {
		stage->record = record_at(XDP_AT_ENTRY, length,
					  copy_packet(packet, stage->bytes, settings.snaplen));
		return ENTRY_STAGED;
	}
	record = record_at(XDP_AT_ENTRY, length, wanted);
	return send_packet(packet, &record) ? ENTRY_FOUND_NO_ROOM : ENTRY_SENT;
}

SEC("fentry")
int xdpprobe_enter(void **arguments)
{
	struct xdp_buff *packet = arguments[0];
	enum filter_outcome outcome = MATCHES;
	struct xdp_stage *stage;
	struct state state;
	__u32 length;

	if (!is_our_device(packet->rxq->dev) || !find_state(&state) || state.control->stopped)
		return 0;
	add(&state.tally->packets, 1);
	stage = state.stage;
	length = bpf_xdp_get_buff_len(arguments[0]);
	if (settings.filtering)
		outcome = apply_filter(&state, copy_packet(packet, stage->bytes, filter_window()),
				       length);
	if (outcome == DIFFERS) {
		add(&state.tally->filtered, 1);
	} else if (outcome == UNDECIDED) {
		stage->progress = ENTRY_UNDECIDED;
	} else if (settings.points & XDP_AT_ENTRY) {
		stage->progress = capture_entry(packet, stage, length);
	} else {
		stage->record.length = length;
		stage->progress = ENTRY_STAGED;
	}
	return 0;
}

static __always_inline long submit_to_ring(struct xdp_buff *packet, struct xdp_stage *stage,
					   __u8 verdict)
{
	struct xdp_record *last = &stage->record;
	__u64 before_last = 0, captured;

	stage->record.verdict = verdict;
	if (!(settings.points & XDP_AT_EXIT))
		return submit_stage(stage);
	if (settings.points & XDP_AT_ENTRY) {
		before_last = sizeof *last + xdp_exit_offset(last);
		last = (void *)((char *)last + before_last);
	}
	captured = copy_packet(packet, (__u8 *)(last + 1), settings.snaplen);
	*last = record_at(XDP_AT_EXIT, bpf_xdp_get_buff_len((void *)packet), captured);
	last->verdict = verdict;
	return bpf_ringbuf_output(&ring, &stage->record, before_last + sizeof *last + captured,
				  BPF_RB_NO_WAKEUP);
}

static __always_inline long submit_to_perf(struct xdp_buff *packet, struct xdp_stage *stage,
					   __u8 verdict, bool is_staged)
{
	struct xdp_record last = { 0 };

	if (settings.points & XDP_AT_ENTRY && is_staged &&
	    bpf_xdp_output(packet, &perf_buffers, with_packet(0), &stage->record,
			   sizeof stage->record + stage->record.captured))
		return -1;
	if (settings.points & XDP_AT_EXIT) {
		__u32 length = bpf_xdp_get_buff_len((void *)packet);

		last = record_at(XDP_AT_EXIT, length, at_most(length, settings.snaplen));
	}
	last.verdict = verdict;
	return send_packet(packet, &last);
}

SEC("fexit")
int xdpprobe_exit(void **arguments)
{
	struct xdp_buff *packet = arguments[0];
	__u64 verdict = (__u32)(long)arguments[1];
	enum entry_result entry;
	struct state state;

	if (!find_state(&state) || state.stage->progress == ENTRY_NONE)
		return 0;
	entry = state.stage->progress;
	state.stage->progress = ENTRY_NONE;
	// Drivers treat a number that is no action as XDP_ABORTED.
	barrier_var(verdict);
	if (verdict >= XDP_ACTIONS)
		verdict = XDP_ABORTED;
	if (settings.hidden_verdicts >> verdict & 1) {
		add(&state.tally->filtered, 1);
		// Packets that were sent in vain would fill the buffer while the reader sleeps.
		if (entry == ENTRY_SENT)
			ring_wake_reader(&ring, &state.control->reader_asleep);
	} else if (entry == ENTRY_UNDECIDED) {
		count_undecided(&state);
	} else if (entry == ENTRY_FOUND_NO_ROOM) {
		add(&state.tally->lost, 1);
	} else if (is_counting()) {
		count_action(&state, verdict, state.stage->record.length);
	} else if (settings.job == XDP_JOB_RING) {
		after_submitting(&state, submit_to_ring(packet, state.stage, verdict));
	} else {
		after_submitting(&state, submit_to_perf(packet, state.stage, verdict,
							entry == ENTRY_STAGED));
	}
	return 0;
}
