// Why a file's probes may be unable to fire in a process, for a moment or for good.
#pragma once

#include <stdbool.h>

enum gap_reason {
	GAP_NONE,
	// Those that end once usdtprobe has caught up:
	GAP_LOADED,
	GAP_FORKED,
	GAP_JOINED,
	GAP_LEADERLESS,
	GAP_REWRITTEN,
	GAP_DROPPED,
	GAP_UNSEEN,
	GAP_UNPATCHED,
	GAP_DOWNLOADING,
	GAP_SKIPPED,
	// Those that last:
	GAP_MOVED,
	GAP_WRITABLE,
	GAP_SHARED,
	GAP_SEMAPHORE,
	GAP_COPIED_UP,
	GAP_REFUSED,
	GAP_UNREADABLE,
};

static inline bool gap_reason_is_lasting(enum gap_reason reason)
{
	return reason >= GAP_MOVED;
}

// One word, for JSON.
const char *gap_reason_name(enum gap_reason reason);
// A clause about "the process" and "the file", with what to do about it.
const char *gap_reason_text(enum gap_reason reason);
