#include "patch/patcher.h"

#include "patch/fitness.h"
#include "patch/vdso.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/syscall.h>

// Another thread may map something where we meant to, so there are a few rounds.
enum { MAPPING_ROUNDS_MAX = 3 };

static const char *no_room(const struct tenant *tenant)
{
	return tenant->calls_sbrk
		       ? "the address that a jump from there would lead to is taken, or in the way of a heap that it may grow with sbrk"
		       : "the address that a jump from there would lead to is taken";
}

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
		    !layout_add(layout, point, load->bias, thunk, &state->detour))
			state->obstacle = no_room(job->tenant);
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
			sizeof private_page)) {
		vec_push(&tenant->ranges,
			 (struct own_range){ tenant->home.code, home_end(&tenant->home), false });
		return NULL;
	}
	stubs_remove(job->stubs, tenant->window);
	tenant->window = NULL;
	return "it has ended";
}

// Returns whether the job is over.
static bool try_round(struct job *job, bool may_map)
{
	enum freedom freedom = job->tenant->calls_sbrk ? MAP_CLEAR_OF_HEAP : MAP_PAST_HEAP;
	const char *obstacle = NULL;
	struct layout layout;
	bool is_over = true;

	if (!job->has_window_mapped)
		job->tenant->home = home_choose(job->space, stubs_window_size(job->stubs));
	layout_open(&layout, job->space, may_map ? freedom : MAP_NOWHERE);
	if (!job->tenant->home.code || (!job->has_window_mapped && !may_map)) {
		obstacle = "it could not map our memory";
	} else if (!lay_out(job, &layout)) {
		obstacle = no_room(job->tenant);
	} else if (!job->has_window_mapped || layout.requests.count) {
		obstacle = map_missing(job, &layout);
		is_over = obstacle;
	} else if (!job->tenant->window) {
		obstacle = open_window(job);
	}
	if (is_over && !obstacle && !layout_write(&layout))
		obstacle = "its code may not be written to";
	if (is_over && !obstacle)
		layout_list_pages(&layout, &job->tenant->ranges);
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

bool patcher_finds_jump(const struct space *space, const struct patch_load *load, size_t index,
			uint32_t run_tag)
{
	return jump_tag_in_force(space, site_of(load, index)) == run_tag;
}

// Our jump would change the distance of another run's that starts just before it.
static bool follows_foreign_jump(const struct space *space, uint64_t site, uint32_t run_tag)
{
	uint8_t before[1 + JUMP_SIZE] = { 0 };
	uint64_t start = site - JUMP_SIZE;

	space_read(space, start, before, sizeof before);
	for (size_t i = 0; i < JUMP_SIZE; i++) {
		bool may_jump = (i && before[i] == JUMP_OPCODE) ||
				(is_rex_prefix(before[i]) && before[i + 1] == JUMP_OPCODE);
		uint32_t tag = may_jump ? jump_tag_in_force(space, start + i) : 0;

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
static bool restore_rest(const struct space *space, const struct patch_point *point, uint64_t site,
			 const uint8_t found[JUMP_SIZE])
{
	int index = jump_patched_byte(point->code, found);

	return index <= 0 || space_write(space, site + index, point->code + index, 1);
}

bool patcher_set_jump(const struct space *space, const struct patch_load *load, size_t index)
{
	const struct patch_point *point = &load->points->items[index];
	struct patch_state *state = &load->states[index];
	uint64_t site = site_of(load, index);
	uint8_t found[JUMP_SIZE];

	// The breakpoint goes last.
	if (!space_read(space, site, found, sizeof found) || *found != INT3 ||
	    !restore_rest(space, point, site, found) ||
	    !space_write(space, site + state->detour.index, &state->detour.value, 1) ||
	    (state->detour.index && !space_write(space, site, point->code, 1)))
		return false;
	state->is_patched = true;
	if (point->semaphore)
		jumps_count_breakpoint(space, load->bias + point->semaphore, -1);
	return true;
}

// A jump whose pad the process has replaced can be told only by its state.
void patcher_set_breakpoint(const struct space *space, const struct patch_load *load, size_t index)
{
	const struct patch_point *point = &load->points->items[index];
	uint64_t site = site_of(load, index);
	uint8_t found[DISPLACED_MAX];

	if (point->obstacle || !space_read(space, site, found, sizeof found) ||
	    jump_patched_byte(point->code, found) == UNPATCHED ||
	    !((load->states[index].is_patched && point_matches(point, found)) ||
	      jump_tag_at(space, site)))
		return;
	// The kernel would know of no uprobe in code that has been moved to other memory.
	if (*found != INT3 && !space_maps_file_at(space, load->file, site, point->offset))
		space_write(space, site, point->code, 1);
	else if (*found != INT3)
		jump_to_breakpoint(space, site,
				   point->semaphore ? load->bias + point->semaphore : 0);
	restore_rest(space, point, site, found);
}

bool patcher_finds_undone(const struct space *space, const struct patch_load *load, size_t index)
{
	uint8_t found[JUMP_SIZE];

	return space_read(space, site_of(load, index), found, sizeof found) &&
	       (*found == INT3 ||
		jump_patched_byte(load->points->items[index].code, found) == UNPATCHED);
}

static void make_calls(const struct space *space, pid_t pid, const struct hold *hold,
		       struct errand errand)
{
	errand.pages = &(page_request_list){ 0 };
	borrow_thread(space, pid, hold, &errand);
}

void patcher_take_window_away(struct space *space, const struct hold *hold, const struct home *home)
{
	const struct mapping *window =
		space_mapping_at(space, home_private_page(home) + PATCH_PAGE);
	struct home inherited = { home->code, home->window_size, false };
	page_request_list no_pages = { 0 };
	struct errand errand = { 0 };

	if (!window || !window->is_shared || window->end - window->start != home->window_size)
		return;
	home_prepare(space, &inherited, &errand, &no_pages);
	make_calls(space, (pid_t)hold->event.pid, hold, errand);
}

// The window is larger than the run needs, and the reader empties only the part that it knows.
void patcher_unlock_window(const struct stubs *stubs, const struct tenant *tenant,
			   const struct space *space, const struct hold *hold)
{
	const struct home *home = &tenant->home;
	struct remote_call call = { SYS_munlock, { home->code, home_end(home) - home->code } };
	AUTO_CLOSE int fd = home_open(space, home);

	make_calls(space, tenant->pid, hold, (struct errand){ .calls = { call }, .call_count = 1 });
	fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)stubs_window_size(stubs),
		  (off_t)home->window_size);
}

void patcher_unmap(const struct space *space, pid_t pid, const struct hold *hold,
		   const own_range_list *ranges)
{
	struct errand errand = { 0 };

	vec_each(range, ranges) {
		errand.calls[errand.call_count++] =
			(struct remote_call){ SYS_munmap,
					      { range->start, range->end - range->start } };
		if (errand.call_count < CALLS_MAX && range < ranges->items + ranges->count - 1)
			continue;
		make_calls(space, pid, hold, errand);
		errand.call_count = 0;
	}
}
