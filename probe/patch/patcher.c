#include "patch/patcher.h"

#include "patch/fitness.h"
#include "patch/layout.h"
#include "patch/vdso.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

// Another thread may map something where we meant to, so there are a few rounds.
enum { MAPPING_ROUNDS_MAX = 3 };

static const char *const NO_ROOM = "the address that a jump from there would lead to is taken";

struct job {
	struct stubs *stubs;
	struct tenant *tenant;
	struct space *space;
	const struct hold *hold;
	const struct patch_load *load;
	uint32_t first_step;
	bool has_window_mapped;
	uint64_t pause_ns;
};

static void refuse_rest(const struct patch_load *load, const char *obstacle)
{
	for (size_t i = 0; i < load->points->count; i++)
		load->states[i].obstacle = load->states[i].obstacle ?: obstacle;
}

// Returns how many have room.
static size_t lay_out(const struct job *job, struct layout *layout)
{
	const struct patch_load *load = job->load;
	struct thunk thunk = { .run_tag = stubs_run_tag(job->stubs),
			       .entry = job->tenant->home.code + stub_code().entry };
	size_t count = 0;

	for (size_t i = 0; i < load->points->count; i++) {
		const struct patch_point *point = &load->points->items[i];
		struct patch_state *state = &load->states[i];

		thunk.first_step = job->first_step + point->first_step;
		if (!state->obstacle &&
		    !layout_add(layout, point, load->bias, thunk, &state->last_byte))
			state->obstacle = NO_ROOM;
		count += !state->obstacle;
	}
	return count;
}

static const char *map_missing(struct job *job, struct layout *layout)
{
	struct errand errand = { .pages = &layout->requests };
	const char *obstacle;

	if (!job->has_window_mapped)
		home_prepare(job->space, &job->tenant->home, &errand, &layout->requests);
	obstacle = borrow_thread(job->space, job->tenant->pid, job->hold, &errand);
	job->has_window_mapped |= errand.have_calls_succeeded;
	job->pause_ns += errand.pause_ns;
	maps_free(&job->space->maps);
	maps_read(&job->space->maps, job->tenant->pid);
	return obstacle;
}

static const char *open_window(const struct job *job)
{
	struct tenant *tenant = job->tenant;
	struct stub_process process = { tenant->pid, fitness_own_pid(tenant->pid),
					vdso_clock_gettime(job->space) };
	AUTO_CLOSE int fd = home_open(job->space, &tenant->home);
	uint8_t private_page[STUB_PAGE];

	if (fd == -EPERM || fd == -EACCES)
		return "sharing memory with it needs CAP_CHECKPOINT_RESTORE";
	if (fd < 0 || !process.clock_gettime)
		return "it could not map our code";
	if (stubs_add(job->stubs, &tenant->window, fd, &process, private_page))
		return "too many processes are patched already";
	if (space_write(job->space, home_private_page(&tenant->home), private_page,
			sizeof private_page))
		return NULL;
	stubs_remove(job->stubs, tenant->window);
	tenant->window = NULL;
	return "it has ended";
}

// Returns whether the job is over.
static bool try_round(struct job *job, bool may_map)
{
	const char *obstacle = NULL;
	struct layout layout;
	bool is_over = true;

	if (!job->has_window_mapped)
		job->tenant->home = home_choose(job->space, stubs_window_size(job->stubs));
	layout_open(&layout, job->space, may_map);
	if (!job->tenant->home.code || (!job->has_window_mapped && !may_map)) {
		obstacle = "it could not map our memory";
	} else if (!lay_out(job, &layout)) {
		obstacle = NO_ROOM;
	} else if (!job->has_window_mapped || layout.requests.count) {
		obstacle = map_missing(job, &layout);
		is_over = obstacle;
	} else if (!job->tenant->window) {
		obstacle = open_window(job);
	}
	if (is_over && !obstacle && !layout_write(&layout))
		obstacle = "its code may not be written to";
	layout_close(&layout);
	refuse_rest(job->load, obstacle);
	return is_over;
}

// The lock keeps other usdtprobes from taking the same places.
uint64_t patcher_prepare(struct stubs *stubs, struct tenant *tenant, struct space *space,
			 const struct hold *hold, const struct patch_load *load,
			 uint32_t first_step)
{
	struct job job = { stubs, tenant, space, hold, load, first_step, tenant->window, 0 };

	if (flock(space->memory, LOCK_EX | LOCK_NB)) {
		refuse_rest(load, "another usdtprobe is patching it");
		return 0;
	}
	maps_free(&space->maps);
	maps_read(&space->maps, tenant->pid);
	for (int round = 0; !try_round(&job, round < MAPPING_ROUNDS_MAX); round++)
		;
	flock(space->memory, LOCK_UN);
	return job.pause_ns;
}

static uint64_t site_of(const struct patch_load *load, size_t index)
{
	return load->bias + load->points->items[index].address;
}

static uint8_t byte_at(const struct space *space, uint64_t address)
{
	uint8_t byte = 0;

	space_read(space, address, &byte, 1);
	return byte;
}

bool patcher_finds_jump(const struct space *space, const struct patch_load *load, size_t index,
			uint32_t run_tag)
{
	return byte_at(space, site_of(load, index)) == JUMP_OPCODE &&
	       jump_tag_at(space, site_of(load, index)) == run_tag;
}

// Our jump would change the distance of another run's that starts just before it.
static bool follows_foreign_jump(const struct space *space, uint64_t site, uint32_t run_tag)
{
	uint8_t before[DISTANCE_BYTES] = { 0 };

	space_read(space, site - sizeof before, before, sizeof before);
	for (size_t i = 0; i < sizeof before; i++) {
		uint32_t tag =
			before[i] == JUMP_OPCODE ? jump_tag_at(space, site - sizeof before + i) : 0;

		if (tag && tag != run_tag)
			return true;
	}
	return false;
}

bool patcher_finds_ready(const struct space *space, const struct patch_load *load, size_t index,
			 uint32_t run_tag)
{
	uint64_t site = site_of(load, index);
	uint8_t code[DISPLACED_MAX];

	return space_read(space, site, code, sizeof code) &&
	       (*code == INT3 || patcher_finds_jump(space, load, index, run_tag)) &&
	       point_matches(&load->points->items[index], code) &&
	       !follows_foreign_jump(space, site, run_tag);
}

// The kernel ignores the bytes behind its breakpoint, as it has its own copy of the instruction.
bool patcher_set_jump(const struct space *space, const struct patch_load *load, size_t index)
{
	const struct patch_point *point = &load->points->items[index];
	struct patch_state *state = &load->states[index];
	uint64_t site = site_of(load, index);

	if (byte_at(space, site) != INT3 ||
	    (point->kind == POINT_LONG_JUMP &&
	     !space_write(space, site + DISTANCE_BYTES, &state->last_byte, 1)) ||
	    !space_write(space, site, &(uint8_t){ JUMP_OPCODE }, 1))
		return false;
	state->is_patched = true;
	if (point->semaphore)
		jumps_count_breakpoint(space, load->bias + point->semaphore, -1);
	return true;
}

void patcher_set_breakpoint(const struct space *space, const struct patch_load *load, size_t index)
{
	const struct patch_point *point = &load->points->items[index];

	jump_to_breakpoint(space, site_of(load, index),
			   point->semaphore ? load->bias + point->semaphore : 0);
}

void patcher_take_window_away(struct space *space, const struct hold *hold, const struct home *home)
{
	const struct mapping *window =
		space_mapping_at(space, home_private_page(home) + PATCH_PAGE);
	struct home inherited = { home->code, home->window_size, false };
	page_request_list no_pages = { 0 };
	struct errand errand = { .pages = &no_pages };

	if (!window || !window->is_shared || window->end - window->start != home->window_size)
		return;
	home_prepare(space, &inherited, &errand, &no_pages);
	borrow_thread(space, (pid_t)hold->event.pid, hold, &errand);
}
