// Closes links in a thread of its own. A close may wait for grace periods, and meanwhile the
// supervisor has processes to let go.
#pragma once

#include "common/uprobe.h"

#include <pthread.h>

struct closing {
	fd_list links;
	void *tag;
};

struct closer {
	int fd;		// readable once something is closed
	size_t backlog; // links that closer_collect has not yet accounted for

	pthread_t thread;
	bool has_thread;
	pthread_mutex_t lock; // over the rest
	pthread_cond_t has_work;
	VEC(struct closing) waiting, closing, done;
	fd_list left_open;
	_Atomic bool is_ending;
};

void closer_init(struct closer *closer);
// Takes the links.
void closer_add(struct closer *closer, fd_list *links, void *tag);
// Calls the handler with the tag of each list that is closed by now.
void closer_collect(struct closer *closer, void (*handler)(void *context, void *tag),
		    void *context);
// Ends the thread. What is added from then on stays open.
void closer_stop(struct closer *closer);
// After the stop: hands over the links that are still open.
void closer_take_open(struct closer *closer, fd_list *links);
