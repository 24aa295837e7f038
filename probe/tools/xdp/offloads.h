// Restores LRO and hardware GRO after a run. Attaching generic XDP turns both off on the device,
// and turns LRO off on every lower device too. Some drivers do the same for native XDP. Detaching
// does not turn them on again.
#pragma once

#include "tools/xdp/device.h"
#include "tools/xdp/netns.h"

#include <stddef.h>
#include <sys/types.h>

// A zeroed struct is valid, and has nothing to restore.
struct offloads {
	struct saved_device *devices; // shared with the watchdog
	size_t count;
	struct netns namespaces[2]; // ours, and that of the lower device
	size_t netns_count;
	pid_t watchdog; // a child process that restores them if we are killed
};

// Call before attaching, while there is one thread. Fails, saying why, if attaching would turn off
// what could not be turned on again. Call offloads_restore whatever it returns.
int offloads_save(struct offloads *offloads, const struct device *device, bool is_generic);
// Call after attaching. It forgets the offloads that XDP left on, so that an administrator's later
// changes to those are not undone.
void offloads_keep_changed(struct offloads *offloads);
// Call after detaching. Fails, saying why, if one stays off.
int offloads_restore(struct offloads *offloads);
