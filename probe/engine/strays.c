#include "engine/strays.h"

#include <sys/ptrace.h>
#include <sys/user.h>

// Where a patch of the point that has led to `landing` is, with its code in `found`; or 0.
static uint64_t find_origin(const struct space *space, const struct patch_point *point,
			    uint64_t landing, uint8_t found[DISPLACED_MAX])
{
	distance_list pads = { 0 };
	struct detour detour;
	uint64_t origin = 0;

	for (unsigned number = 0; !origin && point_detour(point, number, &detour); number++) {
		point_pads(point, detour, &pads);
		vec_each(distance, &pads)
			if (!origin &&
			    space_read(space, landing - *distance, found, DISPLACED_MAX) &&
			    (found[detour.index] == detour.value || *found == INT3) &&
			    point_matches(point, found))
				origin = landing - *distance;
	}
	vec_free(&pads);
	return origin;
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

// A call has pushed its return address already.
static uint64_t place_to_resume(const struct patch_point *point, uint64_t origin)
{
	return point->kind == POINT_CALL ? origin + point->target - point->address : origin;
}

static bool repair(const struct space *space, const struct hold *hold, const struct binary *binary)
{
	vec_each(point, &binary->points) {
		uint8_t found[DISPLACED_MAX];
		uint64_t origin =
			point->was_patched ? find_origin(space, point, hold->event.ip, found) : 0;
		int index = origin ? jump_patched_byte(point->code, found) : UNPATCHED;

		if (origin &&
		    (index == UNPATCHED ||
		     space_write(space, origin + index, point->code + index, 1)) &&
		    send_back(hold, place_to_resume(point, origin)))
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
