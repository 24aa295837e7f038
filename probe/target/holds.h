// Takes the hooks' task events, and holds the threads that they ask for.
//
// A real-time thread waits on each CPU. A hook wakes the one on its own CPU, which then runs before
// the hook's thread can return to user space, and stops that with ptrace. It lets go once the
// supervisor has armed what the thread is about to run. No signal is sent, no other thread is
// touched, and between holds nothing is under ptrace. If we die, the kernel lets the thread go on.
#pragma once

#include "bpf/task_event.h"
#include "common/memory.h"

#include <semaphore.h>

enum release {
	RELEASE_NOW,
	RELEASE_UNTIL_LOADED, // hold it again once it has stopped mapping; that is a second event
	RELEASE_WITHOUT_TRAP, // the breakpoint is gone: drop the SIGTRAP, and run the instruction
};

struct hold {
	struct task_event event;
	bool is_held;	// and it has run no instruction since the event
	bool is_loaded; // this is the second event of RELEASE_UNTIL_LOADED

	enum release release;
	sem_t released;
	_Atomic int owners;
};

typedef VEC(struct hold *) hold_list;

// `doorbells` has an entry for each possible CPU. The threads last as long as the process.
struct holds *holds_open(int events_map_fd, struct doorbell *doorbells);
// Readable when there are events.
int holds_fd(const struct holds *holds);
// Appends the events that have come. Each must be released, even if nothing is held.
void holds_take(struct holds *holds, hold_list *list);
void hold_release(struct hold *hold, enum release release);
// Releases what is waiting, and holds nothing from now on.
void holds_close(struct holds *holds);
