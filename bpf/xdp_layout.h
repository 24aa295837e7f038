// What xdpprobe's BPF programs and its user space both see.
#pragma once

#include <linux/types.h>

enum {
	XDP_ACTIONS = 5,	 // XDP_ABORTED to XDP_REDIRECT
	XDP_NO_VERDICT = 0xffff, // no other program judged the packet, or not yet
	XDP_STAGE_MAX = 65535,	 // the most that bpf_xdp_load_bytes copies
	XDP_SNAPLEN_MAX = 65500, // a perf sample's size, with its headers, has 16 bits
};

enum xdp_job { XDP_JOB_RING, XDP_JOB_PERF, XDP_JOB_COUNT_PER_CPU, XDP_JOB_COUNT_SHARED };

struct xdp_settings {
	__u64 limit;	    // stop after this many records; 0 for never
	__u64 netns_cookie; // with ifindex, the device that a watched program must be serving
	__u32 ifindex;
	__u32 job;
	__u32 action;
	__u32 snaplen;
	__u32 filtering;
	__u32 filter_reach; // the filter reads nothing past this many bytes
	__u32 wall_clock;   // times are CLOCK_TAI instead of CLOCK_MONOTONIC
};

struct xdp_control {
	__u32 stopped; // packets are left alone, and not counted
	__u32 reader_asleep;
	__u64 submitted; // kept only under a limit
};

struct xdp_tally {
	__u64 packets, filtered, lost;
	__u64 undecided; // those of the lost that the filter could not judge
	struct xdp_volume {
		__u64 packets, bytes;
	} actions[XDP_ACTIONS];
};

// The captured bytes follow. When watching through the perf transport, a packet's record has
// XDP_NO_VERDICT, and the next record of that CPU is a bare one with the verdict.
struct xdp_record {
	__u64 time_ns;
	__u32 length;
	__u16 captured;
	__u16 verdict;
};

// A CPU's copy of the packet in hand. XDP programs do not nest, so nothing else writes it.
struct xdp_stage {
	__u32 size;	  // of `bytes`
	__u32 zero;	  // a value that the verifier does not know
	__u32 memory[16]; // the filter's variables
	__u64 awaits_verdict;
	struct xdp_record record;
	__u8 bytes[XDP_STAGE_MAX + sizeof(__u32)]; // a word can be read at any offset
};

// The programs call a helper of this number with their stage; the loader puts the filter there.
enum { XDP_FILTER_CALL = 0x7f117e12 };
enum xdp_filter_result {
	XDP_FILTER_REJECT,
	XDP_FILTER_ACCEPT,
	XDP_FILTER_OUT_OF_BYTES,
	XDP_FILTER_OUT_OF_TURNS,
};
