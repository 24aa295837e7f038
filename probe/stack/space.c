#include "stack/space.h"

#include "common/clock.h"

struct space_history {
	pid_t pid;
	VEC(struct space) spaces; // oldest first, never none
	bool has_ended_parts;
	UT_hash_handle hh;
};

static struct space_history *history_of(const struct space_table *table, pid_t pid)
{
	struct space_history *history;

	HASH_FIND_BYHASHVALUE(hh, table->histories, &pid, sizeof pid, (unsigned)pid, history);
	return history;
}

static struct space *space_at(const struct space_history *history, uint64_t time_ns)
{
	size_t index = history->spaces.count - 1;

	while (index && history->spaces.items[index].born_ns > time_ns)
		index--;
	return &history->spaces.items[index];
}

struct space *spaces_find(const struct space_table *table, pid_t pid, uint64_t time_ns)
{
	const struct space_history *history = history_of(table, pid);

	return history ? space_at(history, time_ns) : NULL;
}

// Where nothing is known for the time, the first later mapping serves: news of it can be late.
const struct region *space_region_at(const struct space *space, uint64_t address, uint64_t time_ns)
{
	const struct region *found = NULL;

	for (size_t i = space->regions.count; i--;) {
		const struct region *region = &space->regions.items[i];

		if (address < region->start || address >= region->end)
			continue;
		found = region;
		if (region->since_ns <= time_ns)
			break;
	}
	return found;
}

static void note_end(struct space_table *table, struct space_history *history, uint64_t *end_ns,
		     uint64_t time_ns)
{
	*end_ns = MIN(*end_ns, time_ns);
	table->first_end_ns = MIN(table->first_end_ns, time_ns);
	history->has_ended_parts = true;
}

static void insert_region(struct space_table *table, struct space *space, struct region region)
{
	struct region *place = vec_push(&space->regions, region);

	for (; place > space->regions.items && place[-1].since_ns > region.since_ns; place--)
		place[0] = place[-1];
	*place = region;
	module_hold(region.module);
	space->address_bits |= region.end - 1;
	space->changed_ns = MAX(space->changed_ns, region.since_ns);
	space->layout = ++table->last_layout;
}

// News from different CPUs comes in any order: what was mapped after the birth belongs to `space`.
static void take_over(struct space_table *table, struct space_history *history, struct space *space,
		      struct space *previous)
{
	while (previous->regions.count) {
		struct region last = previous->regions.items[previous->regions.count - 1];

		if (last.since_ns < space->born_ns)
			break;
		insert_region(table, space, last);
		module_release(&table->modules, last.module);
		previous->regions.count--;
		previous->layout = ++table->last_layout;
	}
	if (previous->jit && previous->jit->since_ns >= space->born_ns) {
		space->jit = previous->jit;
		previous->jit = NULL;
	}
	if (previous->ended_ns >= space->born_ns)
		space->ended_ns = previous->ended_ns;
	note_end(table, history, &previous->ended_ns, space->born_ns);
}

static struct space *begin_space(struct space_table *table, pid_t pid, uint64_t time_ns)
{
	struct space fresh = { .born_ns = time_ns, .ended_ns = NEVER }, *space;
	struct space_history *history = history_of(table, pid);

	if (!history) {
		history = xcalloc(1, sizeof *history);
		history->pid = pid;
		HASH_ADD_BYHASHVALUE(hh, table->histories, pid, sizeof pid, (unsigned)pid, history);
	}
	fresh.layout = ++table->last_layout;
	for (space = vec_push(&history->spaces, fresh);
	     space > history->spaces.items && space[-1].born_ns > time_ns; space--) {
		note_end(table, history, &fresh.ended_ns, space[-1].born_ns);
		space[0] = space[-1];
	}
	*space = fresh;
	if (space > history->spaces.items)
		take_over(table, history, space, space - 1);
	return space;
}

// The space for news of that time. One whose birth went unreported began as early as it can have.
static struct space *living_space(struct space_table *table, pid_t pid, uint64_t time_ns)
{
	struct space *space = spaces_find(table, pid, time_ns);

	if (!space || space->born_ns > time_ns)
		return begin_space(table, pid, 0);
	return space->ended_ns < time_ns ? begin_space(table, pid, space->ended_ns + 1) : space;
}

// A file may be within reach at one report and not at another, as when its process is exiting.
static bool is_unopened_twin(const struct module *module, const struct module *other)
{
	return module && other && !module->is_file && other->is_file &&
	       strcmp(module->path, other->path) == 0;
}

// Succeeds if the region repeats a mapping, or is anonymous and hides none.
static bool merge_region(struct space_table *table, struct space *space,
			 const struct region *region)
{
	struct region *old = NULL;

	vec_each(each, &space->regions)
		if (each->start < region->end && region->start < each->end)
			old = each;
	if (!old)
		return !region->module;
	if (old->start > region->start || old->end < region->end ||
	    (old->module && old->start - old->offset != region->start - region->offset))
		return false;
	if (is_unopened_twin(old->module, region->module)) {
		module_release(&table->modules, old->module);
		module_hold(old->module = region->module);
		space->layout = ++table->last_layout;
	}
	return is_unopened_twin(region->module, old->module) ||
	       (old->module == region->module && old->since_ns <= region->since_ns);
}

void spaces_map(struct space_table *table, pid_t pid, pid_t thread, uint64_t time_ns,
		const struct code_mapping *mapping)
{
	struct space *space = living_space(table, pid, time_ns);
	struct region region = { .start = mapping->start,
				 .end = mapping->end,
				 .offset = mapping->offset,
				 .module = module_get(&table->modules, mapping),
				 .since_ns = time_ns,
				 .until_ns = NEVER };

	if (thread && !space->jit && jit_may_own(mapping->path))
		space->jit = jit_new(pid, thread, time_ns);
	if (!merge_region(table, space, &region)) {
		vec_each(old, &space->regions)
			if (old->start >= region.start && old->end <= region.end &&
			    old->since_ns <= time_ns)
				note_end(table, history_of(table, pid), &old->until_ns, time_ns);
		insert_region(table, space, region);
	}
	module_release(&table->modules, region.module);
}

void spaces_fork(struct space_table *table, pid_t parent, pid_t child, uint64_t time_ns)
{
	struct space *original, *copy;
	bool was_empty;

	if (parent == child) // a new thread
		return;
	copy = begin_space(table, child, time_ns);
	original = spaces_find(table, parent, time_ns);
	if (!original)
		return;
	if (original->jit && !copy->jit)
		copy->jit = jit_new(child, child, time_ns);
	was_empty = !copy->regions.count;
	vec_each(region, &original->regions) {
		struct region inherited = *region;
		bool is_later = region->since_ns > time_ns;

		inherited.until_ns = NEVER;
		inherited.since_ns = is_later ? 0 : region->since_ns;
		// A later region comes along if it hides none, as it may have been reported late.
		if (is_later ? space_region_at(original, region->start, time_ns) == region
			     : region->until_ns > time_ns)
			insert_region(table, copy, inherited);
	}
	// So that a server's workers share what is cached.
	if (was_empty && original->changed_ns <= time_ns)
		copy->layout = original->layout;
}

void spaces_exec(struct space_table *table, pid_t pid, uint64_t time_ns)
{
	begin_space(table, pid, time_ns);
}

void spaces_exit(struct space_table *table, pid_t pid, uint64_t time_ns)
{
	struct space_history *history = history_of(table, pid);

	if (history)
		note_end(table, history, &space_at(history, time_ns)->ended_ns, time_ns);
}

static bool outlives(struct space_table *table, struct space_history *history, uint64_t *end_ns,
		     uint64_t time_ns)
{
	if (*end_ns < time_ns)
		return false;
	if (*end_ns != NEVER)
		note_end(table, history, end_ns, *end_ns);
	return true;
}

// Returns whether the space itself stays.
static bool sweep_space(struct space_table *table, struct space_history *history,
			struct space *space, uint64_t time_ns)
{
	bool stays = outlives(table, history, &space->ended_ns, time_ns);
	size_t kept = 0;

	vec_each(region, &space->regions) {
		if (stays && outlives(table, history, &region->until_ns, time_ns))
			space->regions.items[kept++] = *region;
		else
			module_release(&table->modules, region->module);
	}
	if (kept < space->regions.count)
		space->layout = ++table->last_layout;
	space->regions.count = kept;
	if (!stays) {
		vec_free(&space->regions);
		jit_release(space->jit);
	}
	return stays;
}

static void sweep_history(struct space_table *table, struct space_history *history,
			  uint64_t time_ns)
{
	size_t kept = 0;

	history->has_ended_parts = false;
	vec_each(space, &history->spaces)
		if (sweep_space(table, history, space, time_ns))
			history->spaces.items[kept++] = *space;
	history->spaces.count = kept;
	if (kept)
		return;
	HASH_DEL(table->histories, history);
	vec_free(&history->spaces);
	free(history);
}

void spaces_forget_before(struct space_table *table, uint64_t time_ns)
{
	struct space_history *history, *next;

	if (time_ns <= table->first_end_ns)
		return;
	table->first_end_ns = NEVER;
	HASH_ITER(hh, table->histories, history, next)
		if (history->has_ended_parts)
			sweep_history(table, history, time_ns);
}

void spaces_free(struct space_table *table)
{
	for (struct space_history *history = table->histories; history; history = history->hh.next)
		vec_each(space, &history->spaces)
			note_end(table, history, &space->ended_ns, 0);
	spaces_forget_before(table, NEVER);
	module_table_free(&table->modules);
}
