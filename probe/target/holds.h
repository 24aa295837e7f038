// Takes the hooks' task events, and holds the threads that they ask for.
//
// A real-time thread waits on each CPU. A hook wakes the one on its own CPU, which then runs before
// the hook's thread can return to user space, and stops that with ptrace. It lets go once the
// supervisor has armed what the thread is about to run. No signal is sent, no other thread is
// touched, and between holds nothing is under ptrace. If we die, the kernel lets the thread go on.
#pragma once

#include "bpf/scope.h"
#include "bpf/task_event.h"
#include "common/clock.h"
#include "common/memory.h"

#include <stdint.h>

// No hold lasts longer. A supervisor that is stuck, as on a full stderr, must not keep a process
// waiting.
#define HOLD_PATIENCE_NS (5 * NS_PER_S)

enum release {
	RELEASE_NOW,
	RELEASE_UNTIL_LOADED, // hold it again once it has stopped mapping; that is a second event
	RELEASE_WITHOUT_TRAP, // the breakpoint is gone: drop the SIGTRAP, and run the instruction
};

struct hold {
	struct task_event event;
	bool is_held;		 // and it has run no instruction since the event
	bool is_loaded;		 // this is the second event of RELEASE_UNTIL_LOADED
	bool is_held_by_another; // for a trap: another usdtprobe was first, and will repair it
	struct catcher *catcher; // that has the thread stopped; or NULL
	uint64_t serial;
};

typedef VEC(struct hold) hold_list;

// What the hooks share with us.
struct hook_maps {
	int events_fd, pending_holds_fd;
	struct doorbell *doorbells; // one for each possible CPU
	struct scope_control *control;
};

struct holds;

int holds_open(struct holds **opened, struct hook_maps maps);
// Readable when there are events.
int holds_fd(const struct holds *holds);
// Appends the events that have come. Each is to be released.
void holds_take(struct holds *holds, hold_list *list);
void hold_release(const struct hold *hold, enum release release);
// Whether a ptrace call on the thread would put its catcher to sleep.
bool hold_is_half_stopped(const struct hold *hold);
// Has the catcher make a ptrace call on the held thread, which must be stopped again by its
// release.
long hold_ptrace(const struct hold *hold, int request, uint64_t address, void *data);
// Lets every thread go.
void holds_close(struct holds *holds);
