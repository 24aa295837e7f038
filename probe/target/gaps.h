// Times in which a file's probes could not fire in a process, so that hits may be in no total.
#pragma once

#include "common/memory.h"
#include "target/gap_reason.h"

#include <stdint.h>
#include <sys/types.h>

// The gaps of one file that have one reason.
struct gap {
	char *file;
	enum gap_reason reason;
	pid_t pid; // of the first
	uint64_t count, total_ns, longest_ns;
	bool is_announced; // stderr has told of one as soon as it began
};

struct gaps {
	VEC(struct gap) entries;
	// Only this time counts. Each is 0 until it is known.
	uint64_t started_ns, stopped_ns;
	bool is_closed; // the list is complete, and another thread may read it

	// Any thread may read these at any time.
	_Atomic uint64_t known_count; // of all gaps, including those that have not ended
	_Atomic uint64_t total_ns;    // of those that have ended
};

// Notes a gap, and says so if it is the first of its kind. With 0 for `until_ns`, the gap has only
// begun, and is not counted yet.
void gaps_add(struct gaps *gaps, const char *file, pid_t pid, enum gap_reason reason,
	      uint64_t since_ns, uint64_t until_ns);
// Gives on stderr the totals of those that the first message has not told in full.
void gaps_report(const struct gaps *gaps);
void gaps_free(struct gaps *gaps);
