// Decides which armed sites of which processes are patched under --in-process, and when. Each load
// of a file gets one try, as soon as it is armed. Every function does nothing without the option.
#pragma once

#include "engine/arming.h"
#include "target/holds.h"
#include "target/space.h"

struct watch;
struct binary;
struct patches;

int patches_open(struct watch *watch);
// NULL without the option.
struct stubs *patches_stubs(const struct watch *watch);
// How many sites have been patched, in any process.
size_t patches_count(const struct watch *watch);
// The longest that a process was paused for it, other than in a hold.
uint64_t patches_longest_pause_ns(const struct watch *watch);
// Readable when a process is about to restrict its system calls; or -1.
int patches_fd(const struct watch *watch);

// Call it before the file's guardian starts.
void patches_start_file(struct watch *watch, struct binary *binary);
void patches_forget_file(struct watch *watch, const struct binary *binary);
// Call it before the file gets a link for the process, or with 0 for all. The context is
// the watch.
void patches_before_link(void *context, struct binary *binary, pid_t pid);
void patches_map(struct watch *watch, pid_t pid, const struct binary *binary);
// Arms a child in place of arming_fork.
void patches_fork(struct watch *watch, const struct process *parent, struct process *child,
		  uint64_t time_ns);
// The process has made an exec, or has gone.
void patches_leave(struct watch *watch, pid_t pid, bool has_exited);
// Finds the sites that a breakpoint has taken back.
void patches_check(struct watch *watch, const struct space *space, pid_t pid);
// Gives its sites back to the uprobes, for a process that has restricted its system calls.
void patches_restrict(struct watch *watch, pid_t pid);
// The same for those that wait to do so.
void patches_take_restrictions(struct watch *watch);
// Patches what is new. With `may_pause`, that includes processes of which no thread is held.
void patches_update(struct watch *watch, bool may_pause);
// Puts the files' bytes back. Call it while the links are still open.
void patches_remove(struct watch *watch);
void patches_free(struct watch *watch);
