#include "engine/strays.h"

#include <sys/ptrace.h>
#include <sys/user.h>

// Where a copy of the point's jump has led to `landing`; or 0.
static uint64_t find_copy(const struct space *space, const struct patch_point *point,
			  uint64_t landing)
{
	distance_list distances = { 0 };
	uint64_t found = 0;

	if (!point->obstacle && point->kind != POINT_LONG_JUMP)
		point_distances(point, &distances);
	vec_each(distance, &distances) {
		uint64_t copy = landing - *distance - JUMP_SIZE;
		uint8_t code[DISPLACED_MAX];

		if (space_read(space, copy, code, sizeof code) && *code == JUMP_OPCODE &&
		    point_matches(point, code))
			found = copy;
	}
	vec_free(&distances);
	return found;
}

static bool send_back(const struct hold *hold, uint64_t address)
{
#ifdef __x86_64__
	return !hold_ptrace(hold, PTRACE_POKEUSER, offsetof(struct user_regs_struct, rip),
			    (void *)address); // NOLINT(performance-no-int-to-ptr)
#else
	return (void)hold, (void)address, false;
#endif
}

static bool repair(const struct space *space, const struct hold *hold, const struct binary *binary)
{
	vec_each(point, &binary->points) {
		uint64_t copy = point->was_patched ? find_copy(space, point, hold->event.ip) : 0;

		if (copy && space_write(space, copy, point->code, 1) && send_back(hold, copy))
			return true;
	}
	return false;
}

bool strays_take(struct watch *watch, const struct hold *hold)
{
	pid_t pid = (pid_t)hold->event.pid;
	bool is_repaired = false;
	struct space space;

	if (!hold->is_held)
		return false;
	space_open(&space, pid);
	vec_each(binary, &watch->catalog->binaries)
		if (!is_repaired && (is_repaired = repair(&space, hold, *binary)))
			gaps_add(&watch->gaps, (*binary)->path, pid, GAP_MOVED, hold->event.time_ns,
				 clock_now_ns());
	space_close(&space);
	return is_repaired;
}
