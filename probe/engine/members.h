// Finds the target's processes, and the files that they have mapped, by looking in /proc.
#pragma once

#include "engine/watch.h"

int members_start(struct watch *watch);
bool members_include(const struct watch *watch, pid_t pid);
// The process, which is added if it is new.
struct process *members_adopt(struct watch *watch, pid_t pid, uint64_t since_ns);
void members_drop(struct watch *watch, struct process *process);
void members_drop_exited(struct watch *watch);
// Takes note that a member has loaded the file at that time, or with 0 before the run began.
void members_map(struct watch *watch, pid_t pid, struct binary *binary, uint64_t time_ns,
		 enum gap_reason reason);
// The same, but a file that only unwinds calls is left alone until the process has one with probes.
void members_offer(struct watch *watch, pid_t pid, struct binary *binary, uint64_t time_ns,
		   enum gap_reason reason);
// The same for any mapping of code. Returns false if its file could not be opened.
bool members_take_mapping(struct watch *watch, const struct sideband_record *record,
			  uint64_t time_ns, enum gap_reason reason);
// Takes all that a process has mapped. It says nothing of an error.
int members_scan(struct watch *watch, pid_t pid, uint64_t time_ns, enum gap_reason reason);
// Finds members without the help of events. Those that are new have run unseen since `time_ns`.
void members_enumerate(struct watch *watch, uint64_t time_ns, enum gap_reason reason);
// With -b, looks into every process for the armed files.
void members_scan_everyone(struct watch *watch);
// Follows the name that -b or --cgroup gives to what it means now. `is_thorough` looks even if
// nothing has announced a change.
void members_follow_name(struct watch *watch, bool is_thorough);
