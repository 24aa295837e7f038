// What xdpprobe's BPF programs and its user space both see.
#pragma once

#include <linux/types.h>

enum {
	XDP_ACTIONS = 5,	 // XDP_ABORTED to XDP_REDIRECT
	XDP_NO_VERDICT = 0xff,	 // no program is watched, or it has not returned yet
	XDP_STAGE_MAX = 65535,	 // the most that bpf_xdp_load_bytes copies
	XDP_SNAPLEN_MAX = 65500, // a perf sample's size, with its headers, has 16 bits
};

// Whether a packet is captured before the watched program runs, after it, or both.
enum xdp_point { XDP_AT_ENTRY = 1, XDP_AT_EXIT = 2, XDP_AT_BOTH = 3 };

enum xdp_job { XDP_JOB_RING, XDP_JOB_PERF, XDP_JOB_COUNT_PER_CPU, XDP_JOB_COUNT_SHARED };

struct xdp_settings {
	__u64 limit;	    // stop after this many records; 0 for never
	__u64 netns_cookie; // with ifindex, the device that a watched program must be serving
	__u32 ifindex;
	__u32 job;
	__u32 action;
	__u32 snaplen;
	__u32 filtering;
	__u32 filter_reach;    // the filter reads nothing past this many bytes
	__u32 wall_clock;      // times are CLOCK_TAI instead of CLOCK_MONOTONIC
	__u32 points;	       // an xdp_point
	__u32 hidden_verdicts; // a bit for each xdp_action that counts as filtered
};

struct xdp_control {
	__u32 stopped; // packets are left alone, and not counted
	__u32 reader_asleep;
	__u64 submitted; // kept only under a limit
};

struct xdp_tally {
	__u64 packets, filtered, lost;
	__u64 undecided; // how many of the lost were lost because the filter could not finish
	struct xdp_volume {
		__u64 packets, bytes;
	} actions[XDP_ACTIONS];
};

// The captured bytes follow. With XDP_AT_BOTH, a record for the exit follows that for the entry:
// in the ring, within the same sample, at xdp_exit_offset.
// When watching through the perf transport, the entry's record has XDP_NO_VERDICT, and the next
// record of that CPU has the verdict. Without XDP_AT_EXIT, that second record has no packet bytes.
struct xdp_record {
	__u64 time_ns;
	__u32 length;
	__u16 captured;
	__u8 verdict;
	__u8 point; // 0 unless the run captures at the exit
};

// Returns where the exit's record starts, counted from the start of the entry's bytes.
static inline __u64 xdp_exit_offset(const struct xdp_record *entry)
{
	return (entry->captured + 7ULL) & ~7ULL;
}

// A CPU's staging buffer, which holds a copy of the current packet for the filter and the ring
// buffer. XDP programs do not nest, so it needs no lock.
struct xdp_stage {
	__u32 size;	  // of `bytes`
	__u32 zero;	  // always 0, but the verifier does not know that
	__u32 memory[16]; // the filter's variables
	__u64 progress;	  // an entry_result, from a watched program's entry to its exit
	struct xdp_record record;
	// The entry's bytes, then room for the exit's record and bytes.
	__u8 bytes[2 * (XDP_STAGE_MAX + sizeof(struct xdp_record) + 1)];
};

// No helper has this number. The programs call it with their stage, and user space replaces each
// such call with the compiled filter before it loads them.
enum { XDP_FILTER_CALL = 0x7f117e12 };
enum xdp_filter_result {
	XDP_FILTER_REJECT,
	XDP_FILTER_ACCEPT,
	XDP_FILTER_OUT_OF_BYTES,
	XDP_FILTER_OUT_OF_ITERATIONS,
};
