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
// The id of the XDP program that is on it now, or 0; -1 with errno set.
int64_t device_program(const struct device *device);
// Opens its program for tracing, and gives the name of its main function, to free.
// Returns -1 after saying why not.
int device_open_program(const struct device *device, char **function);
