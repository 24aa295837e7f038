// The kernel's notices of forks, execs, exits and new code mappings, for all processes. They cost
// nothing on system calls or page faults, and stop nobody.
#pragma once

#include "target/maps.h"

enum notice_kind { NOTICE_MAPPED, NOTICE_FORKED, NOTICE_EXECED, NOTICE_LEADER_EXITED, NOTICE_LOST };

struct notice {
	enum notice_kind kind;
	pid_t pid, thread, parent;
	uint64_t time_ns;
	struct mapping mapping;
	size_t arrival;
	bool is_from_scan; // made up from /proc, so the mapping may be old
};

typedef VEC(struct notice) notice_list;

struct sideband *sideband_open(void);
int sideband_fd(const struct sideband *sideband);
// What has come since the last call, oldest first. Valid until the next.
const notice_list *sideband_read(struct sideband *sideband);
void sideband_close(struct sideband *sideband);
