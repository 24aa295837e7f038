// The network device, and the XDP program that is on it already.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct device {
	const char *name;
	int ifindex;
	uint64_t netns_cookie;
	bool up, strips_vlan_tags;
	uint32_t program_id; // 0 if it has no XDP program
};

// Fails, saying why, unless the device exists and carries Ethernet frames.
int device_find(struct device *device, const char *name);
// Whether it is still in our network namespace.
bool device_exists(const struct device *device);
// Returns the id of the XDP program that is on it now, 0 if there is none, or a negative errno.
int64_t device_program(const struct device *device);
// Returns a descriptor of its XDP program. `function` receives the name of the program's main
// function, which fentry and fexit attach to. The caller frees the name.
int device_open_program(const struct device *device, char **function);
