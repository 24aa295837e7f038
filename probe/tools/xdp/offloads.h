// Puts back LRO and hardware GRO. Generic XDP turns both off, and LRO on every lower device too, as
// some drivers do for native XDP. Detaching turns neither on again.
#pragma once

#include "tools/xdp/device.h"
#include "tools/xdp/netns.h"

#include <stddef.h>
#include <sys/types.h>

// All zeros holds nothing.
struct offloads {
	struct saved_device *devices; // shared with the watchdog
	size_t count;
	struct netns namespaces[2]; // ours, and that of the lower device
	size_t netns_count;
	pid_t watchdog; // restores them if we are killed
};

// Call before attaching, while there is one thread. Fails, saying why, if attaching would turn off
// what could not be turned on again. Call offloads_restore whatever it returns.
int offloads_save(struct offloads *offloads, const struct device *device, bool is_generic);
// Call after attaching: forgets what is still on, so that later changes to it stay.
void offloads_keep_changed(struct offloads *offloads);
// Call after detaching. Fails, saying why, if one stays off.
int offloads_restore(struct offloads *offloads);
