// The devices of a network namespace: ours, or the one that holds a macvlan's lower device.
#pragma once

#include <net/if.h>

struct netns {
	int socket; // for ioctls on its devices
	struct if_nameindex *devices;
};

// The id by which our namespace knows the one that the device is linked to; -1 if it is our own.
int netns_id_of_link(int ifindex);
// These return -1 if the namespace is out of our reach.
int netns_open_own(struct netns *netns);
int netns_open(struct netns *netns, int id);
void netns_close(struct netns *netns);
