// The BPF side: which threads each service has, their system calls, and their births.
#pragma once

#include "tools/footprint/lineage.h"
#include "tools/footprint/request.h"
#include "tools/footprint/result.h"

struct census {
	const struct request *request;
	thread_list threads; // as of the last census_scan
	struct footprint_state *state;
	struct footprint_tags *tags; // by tid
	struct footprint_settings settings;
	struct bpf_object *object;
	VEC(struct bpf_link *) links;
	int lister; // the link of the thread iterator
	uint64_t log_read;
};

// Finds the running services, and follows them from now on. Close it after a failure too.
int census_open(struct census *census, const struct request *request);
void census_close(struct census *census);

int census_scan(struct census *census);
// Tags a process of the last scan and its future descendants. False if it is not there.
bool census_adopt(struct census *census, pid_t local_pid, uint8_t tag);
// Stores which cgroup each thread of the last scan is in; true if that changed any.
// With `joining`, a thread that is new to a service goes on counting as untraced.
bool census_store_cgroups(struct census *census, bool joining);
// Whether a scan is due, because threads have changed cgroup or id since the last call.
bool census_take_moves(struct census *census);

void census_start(struct census *census);
// Adds the processes of the last scan to the trees.
void census_note_threads(const struct census *census, struct run *run);
// Adds the processes that were born or renamed since the last call.
void census_read_log(struct census *census, struct run *run);
size_t census_count_syscalls(const struct census *census, size_t service);
void census_stop(struct census *census);
// Adds the system calls, and what was lost.
void census_collect(struct census *census, struct run *run);

static inline uint8_t census_tag(size_t service)
{
	return service + 1;
}

static inline bool census_is_member(const struct census *census, struct footprint_tags tags,
				    size_t service)
{
	const __u64 *services = census->state->services;

	return tags.tree != TAG_SELF &&
	       (services[tags.tree] | services[tags.cgroup % TAG_LIMIT]) >> service & 1;
}
