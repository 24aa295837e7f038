#include "engine/evictions.h"

#include "bpf/own_pages.h"
#include "engine/unpatch.h"
#include "patch/fitness.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <stdio.h>

static const char OBSTACLE_REPLACED[] = "it has mapped or unmapped memory where ours was";
static const char OBSTACLE_HEAP[] =
	"it has loaded a library that calls sbrk, and our pages were in the way of its heap";

// The list only grows, so the hooks miss no page while it is written anew.
bool evictions_watch(const struct watch *watch, struct patched_process *process)
{
	const own_range_list *ranges = &process->tenant.ranges;
	struct own_pages_key key = { process->tenant.pid, 0 };

	for (size_t next = 0; next < ranges->count; key.chunk++) {
		struct own_pages pages = { 0 };

		for (size_t i = 0; i < RANGES_IN_CHUNK && next < ranges->count; i++, next++) {
			pages.ranges[i].start = ranges->items[next].start;
			pages.ranges[i].end = ranges->items[next].end;
		}
		if (key.chunk == OWN_CHUNKS_MAX ||
		    bpf_map_update_elem(engine_map_fd(watch->engine, "own_pages"), &key, &pages,
					BPF_ANY))
			return false;
	}
	return true;
}

void evictions_forget(const struct watch *watch, struct patched_process *process)
{
	struct own_pages_key key = { process->tenant.pid, 0 };

	while (!bpf_map_delete_elem(engine_map_fd(watch->engine, "own_pages"), &key))
		key.chunk++;
	vec_free(&process->tenant.ranges);
}

static void evict(struct watch *watch, struct patched_process *process, const char *obstacle)
{
	if (process->eviction)
		return;
	process->eviction = obstacle;
	unpatch_and_wait(watch, process, obstacle);
	evictions_forget(watch, process);
}

void evictions_take_call(struct watch *watch, pid_t pid, enum restricting_call call)
{
	if (arming_find(&watch->arming, pid))
		evict(watch, patched_process_adopt(watch, pid),
		      call == LOCKS_ALL ? OBSTACLE_LOCKED : OBSTACLE_REPLACED);
}

// The reader empties a window that was removed.
static void give_memory_back(struct watch *watch, struct patched_process *process,
			     const struct hold *hold)
{
	struct tenant *tenant = &process->tenant;
	struct space space;

	if (!space_open(&space, tenant->pid) && !process->is_restricted)
		patcher_unlock_window(watch->patches->stubs, tenant, &space,
				      hold->is_held ? hold : NULL);
	space_close(&space);
	stubs_withdraw(tenant->window);
	stubs_remove(watch->patches->stubs, tenant->window);
	tenant->window = NULL;
}

static bool blocks_heap(const struct patched_process *process)
{
	vec_each(range, &process->tenant.ranges)
		if (range->is_past_heap)
			return !process->is_restricted;
	return false;
}

// Only pads lie there. A thread that was preempted in one faults, and is sent back as a stray.
static void clear_way_for_heap(struct watch *watch, struct patched_process *process,
			       const struct hold *hold)
{
	own_range_list pads = { 0 };
	struct space space;

	vec_each(range, &process->tenant.ranges)
		if (range->is_past_heap)
			vec_push(&pads, *range);
	evict(watch, process, OBSTACLE_HEAP);
	if (!space_open(&space, process->tenant.pid))
		patcher_unmap(&space, process->tenant.pid, hold, &pads);
	space_close(&space);
	vec_free(&pads);
}

static bool loads_caller_of_sbrk(const struct task_event *event)
{
	char path[48];

	snprintf(path, sizeof path, "/proc/%u/fd/%u", event->tid, event->other);

	AUTO_CLOSE int fd = open_regular_file(AT_FDCWD, path);
	return fd >= 0 && memory_calls_of_file(fd) & CALLS_SBRK;
}

void evictions_take_hold(struct watch *watch, const struct hold *hold)
{
	const struct task_event *event = &hold->event;
	struct patched_process *process;

	if (event->kind == TASK_EVICTING)
		evictions_take_call(watch, (pid_t)event->pid, event->other);
	if (!(process = patched_process_find(watch, (pid_t)event->pid)) || !process->tenant.window)
		return;
	if (event->kind == TASK_EVICTING && event->other == LOCKS_ALL)
		give_memory_back(watch, process, hold);
	else if (event->kind == TASK_MAPPING && hold->is_held && !hold->is_loaded &&
		 event->maps_code && blocks_heap(process) && loads_caller_of_sbrk(event))
		clear_way_for_heap(watch, process, hold);
}

void evictions_check(struct watch *watch, struct patched_process *process,
		     const struct space *space)
{
	if (blocks_heap(process) &&
	    memory_calls_of_process(&watch->patches->known_callers, space) & CALLS_SBRK)
		clear_way_for_heap(watch, process, NULL);
}
