// Our BPF programs on a device: as its XDP program, or watching the one that it has.
#pragma once

#include "bpf/tools/xdp/layout.h"
#include "tools/xdp/command.h"
#include "tools/xdp/device.h"
#include "tools/xdp/filter.h"
#include "tools/xdp/offloads.h"

#include <pthread.h>

struct hook {
	struct device device;
	struct xdp_settings settings;
	struct bpf_object *object;
	struct xdp_control *control;
	int cpu_count;
	struct xdp_tally *cpu_tallies; // as of the last hook_tally; zeros with a shared map

	char *watched_function; // NULL when the XDP program is ours
	int watched_fd, links[2];
	enum attach_mode mode;
	struct offloads offloads;
	pthread_t guard; // the thread that notices when the device or the program goes away
	bool has_guard, was_detached;
};

// Loads and attaches, but leaves packets alone until hook_start. `ring_size` is in bytes.
// Call hook_close whatever it returns.
int hook_open(struct hook *hook, const struct device *device, const struct filter *filter,
	      struct xdp_settings settings, size_t ring_size, enum attach_mode mode);
int hook_map_fd(const struct hook *hook, const char *name);
// Announces the run, and requests a stop after the duration (unless 0), or when the device or the
// program on it goes away.
void hook_start(struct hook *hook, uint64_t duration_ns);
// The sum over all CPUs.
struct xdp_tally hook_tally(struct hook *hook);
// Requests a stop, and returns the tally once packets in flight on other CPUs are accounted for.
// `collect`, unless it is NULL, reads the packets that have arrived and returns how many it has
// read since the start.
struct xdp_tally hook_settle(struct hook *hook, uint64_t (*collect)(void *context), void *context);
// Fails if the device or the program on it went away, or an offload stays off.
int hook_close(struct hook *hook);
