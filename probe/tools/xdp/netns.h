// The devices of a network namespace: ours, or the one that holds a macvlan's lower device.
#pragma once

#include <net/if.h>

struct netns {
	int socket; // for ioctls on its devices
	struct if_nameindex *devices;
};

// None of these prints a message.

// Returns the id by which our namespace knows the one that holds the device's lower device or peer.
// -ENOENT means that the device is linked to no other namespace.
int netns_id_of_link(int ifindex);
int netns_open_own(struct netns *netns);
// Fails if no process or name leads to the namespace, or if we may not enter it.
int netns_open(struct netns *netns, int id);
void netns_close(struct netns *netns);
