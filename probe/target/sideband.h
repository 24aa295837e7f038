// The kernel's notices of forks, execs, exits and new code mappings, for all processes. They cost
// nothing on system calls or page faults, and stop nobody.
#pragma once

#include "target/maps.h"

enum notice_kind { NOTICE_MAPPED, NOTICE_FORKED, NOTICE_EXECED, NOTICE_LEADER_EXITED };

struct notice {
	enum notice_kind kind;
	pid_t pid, thread, parent;
	uint64_t time_ns;
	struct mapping mapping;
	size_t arrival;
};

typedef VEC(struct notice) notice_list;

// The descriptor becomes readable at each notice if `is_prompt`, and otherwise when many are
// waiting.
struct sideband *sideband_open(bool is_prompt);
int sideband_fd(const struct sideband *sideband);
// What has come since the last call, oldest first. Valid until the next.
const notice_list *sideband_read(struct sideband *sideband);
// What the next sideband_read will include, in no order. Valid until the next call of either.
const notice_list *sideband_peek(struct sideband *sideband);
// Whether a peek has found anything. The descriptor does not become readable for that.
bool sideband_has_peeked(const struct sideband *sideband);
// Whether a buffer was full at the last read, so that notices may be missing.
bool sideband_has_overflowed(const struct sideband *sideband);
void sideband_close(struct sideband *sideband);

// Says why perf_event_open has failed, from errno.
void perf_refuse(void);
