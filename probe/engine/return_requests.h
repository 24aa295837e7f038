// Arms the return addresses that the handler asks for, while the threads that need them wait.
#pragma once

#include "engine/catalog.h"

struct watch;

struct return_request {
	struct return_site_key key;
	struct binary *binary; // NULL if the address is in no file that can be armed
	bool is_refused;       // in any process
};

struct return_requests {
	struct ring_buffer *ring; // NULL in a run that has none
	VEC(struct return_request) taken;
};

int return_requests_open(struct watch *watch);
// Readable when there are any; or -1.
int return_requests_fd(const struct watch *watch);
// Returns whether there were any. They may add files, which must be started before the answers are
// given.
bool return_requests_take(struct watch *watch);
void return_requests_answer(struct watch *watch);
void return_requests_close(struct watch *watch);
