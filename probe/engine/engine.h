// Gives the handler and the hooks what they need to know.
#pragma once

#include "backend/backend.h"
#include "bpf/task_event.h"
#include "common/ring.h"
#include "common/uprobe.h"
#include "engine/programs.h"
#include "plan/plan.h"
#include "target/target.h"

// A stretch of the kernel's array of steps.
struct step_range {
	uint32_t first, count;
};

struct engine {
	struct backend backend;
	struct sizing sizing;
	struct programs programs;
	struct control *control;
	struct scratch *scratches;
	uint64_t *pid_sets, *fingerprints;
	struct doorbell *doorbells;
	struct ring *ring;
	fd_list hooks;
	bool has_system_call_link[2];	   // for entries and for exits
	VEC(struct step_range) used_steps; // in order
};

// Nothing can be attached before programs_finish, and hits are ignored until engine_start.
// With `has_intervals`, the tables can be harvested while the run goes on.
int engine_open(struct engine *engine, const struct target *target, const question_list *questions,
		bool has_intervals);
int engine_map_fd(const struct engine *engine, const char *name);
// Finds room for the steps, and copies them in with the plan's constants. Returns -ENOSPC if there
// is no room.
int engine_install(struct engine *engine, const struct plan *plan, const step_list *steps,
		   struct step_range *range);
void engine_uninstall(struct engine *engine, struct step_range *range);
bool engine_has_room(const struct engine *engine, size_t step_count);

bool engine_has_pid(const struct engine *engine, enum pid_set set, pid_t pid);
void engine_set_pid(struct engine *engine, enum pid_set set, pid_t pid, bool is_in);
// From now on, a breakpoint with this fingerprint and no uprobe is a TASK_TRAPPED event.
void engine_add_fingerprint(struct engine *engine, uint32_t fingerprint);
// The kernel's address of the inode that a uprobe on this file binds; or 0 with errno set.
uint64_t engine_inode_of(const struct engine *engine, int fd);

void engine_start(struct engine *engine);
// Starts at that process's exec, which may come before we hear of it.
void engine_start_at_exec(struct engine *engine, pid_t pid);
void engine_close(struct engine *engine);
