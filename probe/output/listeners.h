// The sockets of --listen.
#pragma once

#include "common/memory.h"

struct listener {
	int fd;
	char *address; // HOST:PORT in numbers, with the port that the kernel chose for 0
};

typedef VEC(struct listener) listener_list;

// Listens on HOST:PORT and nowhere else. A name gets a socket for each of its addresses.
// listeners_close is due either way.
int listeners_open(listener_list *listeners, const char *address);
void listeners_close(listener_list *listeners);
