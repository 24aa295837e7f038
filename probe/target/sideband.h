// Perf's side band: records of the forks, execs, exits and code mappings of all processes. They
// cost nothing on system calls or page faults, and stop nobody.
#pragma once

#include "target/maps.h"

enum sideband_record_kind { SIDEBAND_MMAP, SIDEBAND_FORK, SIDEBAND_EXEC, SIDEBAND_LEADER_EXIT };

struct sideband_record {
	enum sideband_record_kind kind;
	pid_t pid, thread, parent;
	uint64_t time_ns;
	struct mapping mapping;
	size_t arrival; // keeps records of the same time in order
};

typedef VEC(struct sideband_record) sideband_record_list;

// For stacks, code outside any file is reported too, and the descriptor becomes readable at each
// record. Otherwise it does when many are waiting. Like libbpf's constructors, it returns NULL with
// errno set.
struct sideband *sideband_open(bool is_for_stacks);
int sideband_fd(const struct sideband *sideband);
// What has come since the last call, oldest first. Valid until the next.
const sideband_record_list *sideband_read(struct sideband *sideband);
// What the next sideband_read will include, in no order. Valid until the next call of either.
const sideband_record_list *sideband_peek(struct sideband *sideband);
// Whether a peek has found anything. The descriptor does not become readable for that.
bool sideband_has_peeked(const struct sideband *sideband);
// Whether a buffer was full at the last read, so that records may be missing.
bool sideband_has_overflowed(const struct sideband *sideband);
void sideband_close(struct sideband *sideband);

// Says why perf_event_open has failed, and returns the negative errno.
int perf_refuse(void);
