// A file that is overwritten in place keeps its uprobes, which then lie in the middle of other
// instructions. So each armed file has a read lease: whoever opens it for writing waits until its
// links are closed. It is planned and armed again once the last writer has gone.
//
// Where there can be no lease, as on NFS, inotify tells of the first write instead.
#pragma once

#include "engine/catalog.h"

struct rewrites {
	struct catalog *catalog;
	struct arming *arming;
	int fd;		      // readable after a write; -1 at first
	uint64_t deadline_ns; // at which to update regardless
};

// Call before a new file is armed.
void rewrites_watch(struct rewrites *rewrites, struct binary *binary);
void rewrites_drop_lease(struct binary *binary);
// Call before a file is removed.
void rewrites_unwatch(struct rewrites *rewrites, struct binary *binary);
// A writer announces itself by SIGCONT, which also wakes us if we were stopped.
void rewrites_update(struct rewrites *rewrites, bool had_sigcont);
