// Looks into the processes, to see that their sites are live and to mend what is not: soon after a
// process has loaded a file, then about once a second, and at the end.
#pragma once

#include "engine/watch.h"

// The process has loaded a file at that time.
void checks_schedule(struct watch *watch, pid_t pid, uint64_t loaded_ns, bool is_urgent);
// Starts the file's guardian (semaphores.h) if it needs one. A look would do that too, but a hold
// can come late during the fork, so it is best done before the file is armed.
int checks_start_guardian(struct binary *binary);
// Returns false if the process has gone.
bool checks_look_into(struct watch *watch, struct process *process);
bool checks_awaits_look(const struct process *process);
// Looks into every process, or into those that use this file.
void checks_sweep(struct watch *watch, const struct armed_file *file);
// Runs the checks of young processes and children that are due.
void checks_run(struct watch *watch);
uint64_t checks_deadline(const struct watch *watch);
// Plain -p does not trace a child, which has inherited breakpoints and raised semaphores.
void checks_clean_child(struct watch *watch, const struct process *parent, pid_t child);
