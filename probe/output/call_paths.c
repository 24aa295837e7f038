// A span ends before its callers, so its path is known only once the outermost has ended. Until
// then it waits as a call of its thread, where calls that are bound to share a path are merged.
#include "output/call_paths.h"

#include "common/hash.h"

#define NO_CALLER UINT32_MAX
// A thread's calls are merged each time that they have doubled.
enum { MERGE_COUNT_MIN = 1024, THREAD_COST = 16, WAITING_MIN = 1 << 16, SWEEP_MIN = 1 << 12 };

// A key that is stored once for all the calls and paths that have it.
struct call_frame {
	size_t users;
	struct tuple key; // its values follow
};

struct call {
	struct call_frame *frame;
	uint32_t caller; // its index, which is higher than the call's own
	uint64_t count, self_ns;
	histogram durations;	// only if the order of the rows needs them
	struct call_path *path; // while the thread is flushed
	bool is_slow, lacks_room;
};

// A call whose caller has not ended.
struct outer_call {
	uint64_t start_ns;
	uint64_t place; // its EXTRA_DEPTH, which those of one caller share
	uint32_t index, depth;
};

struct call_thread {
	uint64_t owner;
	VEC(struct call) calls;
	VEC(struct outer_call) outer_calls; // in the order of time
	size_t merged_count;
	UT_hash_handle hh;
};

static uint64_t hash_pair(uint64_t caller, const struct call_frame *frame)
{
	const uint64_t odd = 0x9e3779b97f4a7c15;
	uint64_t hash = (caller * odd ^ (uintptr_t)frame) * odd;

	return hash ^ hash >> 32;
}

static bool is_frame_of(const void *frame, const void *key)
{
	return keys_are_equal(&((const struct call_frame *)frame)->key, key);
}

static bool keep_used_frame(void *item, const void *context)
{
	(void)context;
	if (((struct call_frame *)item)->users)
		return true;
	free(item);
	return false;
}

static void sweep_frames(struct call_paths *paths)
{
	index_filter(&paths->frames, keep_used_frame, NULL);
	paths->frames_after_sweep = paths->frames.count;
}

static struct call_frame *use_frame(struct call_paths *paths, const struct hit *hit)
{
	struct tuple key = hit_tuple(hit);
	uint64_t hash = key_hash(&key);
	struct index_entry *entry;
	struct call_frame *frame;

	if (paths->frames.count > 2 * paths->frames_after_sweep + SWEEP_MIN)
		sweep_frames(paths);
	entry = index_find(&paths->frames, hash, is_frame_of, &key);
	if (!(frame = entry->item)) {
		frame = xcalloc(1, sizeof *frame + key_size(&key));
		frame->key = key_copy(&key, frame + 1);
		index_fill(&paths->frames, entry, hash, frame);
	}
	frame->users++;
	return frame;
}

static void add_durations(histogram *to, const struct call *call)
{
	vec_each(bucket, &call->durations)
		histogram_add(to, bucket);
}

static void drop_call(struct call *call)
{
	call->frame->users--;
	call->frame = NULL;
	vec_free(&call->durations);
}

const struct call_path *call_path_at(const struct call_path *path, size_t depth)
{
	while (path->depth > depth)
		path = path->jump->depth >= depth ? path->jump : path->caller;
	return path;
}

// Two jumps of the same length make one, as the digits of a skew binary number do.
static const struct call_path *jump_past(const struct call_path *caller)
{
	const struct call_path *jump = caller->jump;

	return caller->depth - jump->depth == jump->depth - jump->jump->depth ? jump->jump : caller;
}

// What tells a path from all others.
struct path_key {
	const struct call_path *caller;
	const struct call_frame *frame;
};

static bool is_path_of(const void *item, const void *key)
{
	const struct call_path *path = item;
	const struct path_key *wanted = key;

	return path->caller == wanted->caller && path->frame == wanted->frame;
}

// NULL if the path is new, and there is no room for it.
static struct call_path *path_for(struct call_paths *paths, const struct call_path *caller,
				  struct call_frame *frame)
{
	uint64_t hash = hash_pair((uintptr_t)caller, frame);
	struct index_entry *entry =
		index_find(&paths->paths, hash, is_path_of, &(struct path_key){ caller, frame });
	struct call_path *path;

	if (entry->item || paths->paths.count >= paths->question->keys_max)
		return entry->item;
	path = xcalloc(1, sizeof *path);
	*path = (struct call_path){ .row.key = frame->key,
				    .caller = caller,
				    .jump = caller ? jump_past(caller) : path,
				    .depth = caller ? caller->depth + 1 : 0,
				    .frame = frame };
	// The mark of a cut text ends the line, and must tell apart the callers too.
	if (caller)
		path->row.key.cut_hash += 3 * caller->row.key.cut_hash;
	frame->users++;
	index_fill(&paths->paths, entry, hash, path);
	return path;
}

// The time of a call without room goes to its nearest caller with a path, which keeps its width.
static void add_to_path(struct call_paths *paths, struct call *call, const struct call *caller)
{
	struct call_path *outer = caller ? caller->path : NULL;

	call->path = caller && caller->lacks_room ? NULL : path_for(paths, outer, call->frame);
	call->lacks_room = !call->path;
	if (call->lacks_room) {
		paths->without_room += call->count;
		call->path = outer;
	} else {
		paths->counted += call->count;
		call->path->row.count += call->count;
		add_durations(&call->path->row.buckets, call);
	}
	if (call->path)
		call->path->row.sum += call->self_ns;
}

static void flush_calls(struct call_paths *paths, struct call_thread *thread)
{
	struct call *calls = thread->calls.items;

	for (size_t i = thread->calls.count; i--;) {
		const struct call *caller =
			calls[i].caller == NO_CALLER ? NULL : &calls[calls[i].caller];

		if (caller)
			calls[i].is_slow = caller->is_slow;
		if (calls[i].is_slow)
			add_to_path(paths, &calls[i], caller);
		else
			paths->filtered += calls[i].count;
		drop_call(&calls[i]);
	}
	thread->calls.count = thread->outer_calls.count = thread->merged_count = 0;
}

// Calls with the same one are bound to share a path.
struct merge_key {
	// The index of the caller. Outer calls have one past all indexes for each run of siblings.
	uint64_t group;
	const struct call_frame *frame;
	uint32_t heir; // the index of the call that this one is merged into; or its own
};

static bool is_same_merge_key(const void *left, const void *right)
{
	const struct merge_key *a = left, *b = right;

	return a->group == b->group && a->frame == b->frame;
}

// Siblings that follow each other get the same caller, so they all take the start of the first. The
// same depth is not enough, as the caller of the first may have been filtered at its end.
// Those that last --over stay apart, in case no caller comes.
static void group_outer_calls(struct call_thread *thread, struct merge_key *keys)
{
	const struct outer_call *first = thread->outer_calls.items;

	vec_each(outer, &thread->outer_calls) {
		if (outer->place != first->place)
			first = outer;
		outer->start_ns = first->start_ns;
		keys[outer->index].group =
			NO_CALLER + 2ULL * first->index + thread->calls.items[outer->index].is_slow;
	}
}

static void merge_into_heirs(struct call_thread *thread, struct merge_key *keys)
{
	struct call *calls = thread->calls.items;
	struct index seen = { 0 };

	for (uint32_t i = thread->calls.count; i--;) {
		struct call *call = &calls[i];
		struct index_entry *entry;
		uint64_t hash;

		if (call->caller != NO_CALLER)
			keys[i].group = call->caller = keys[call->caller].heir;
		keys[i].frame = call->frame;
		hash = hash_pair(keys[i].group, call->frame);
		entry = index_find(&seen, hash, is_same_merge_key, &keys[i]);
		keys[i].heir = entry->item ? ((struct merge_key *)entry->item)->heir : i;
		if (!entry->item) {
			index_fill(&seen, entry, hash, &keys[i]);
			continue;
		}
		calls[keys[i].heir].count += call->count;
		calls[keys[i].heir].self_ns += call->self_ns;
		add_durations(&calls[keys[i].heir].durations, call);
		drop_call(call);
	}
	free(seen.entries);
}

static void remove_dropped_calls(struct call_thread *thread)
{
	uint32_t *places = xcalloc(thread->calls.count, sizeof *places), kept = 0, outer_kept = 0;

	for (size_t i = 0; i < thread->calls.count; i++) {
		places[i] = thread->calls.items[i].frame ? kept : NO_CALLER;
		if (thread->calls.items[i].frame)
			thread->calls.items[kept++] = thread->calls.items[i];
	}
	thread->calls.count = kept;
	vec_each(call, &thread->calls)
		if (call->caller != NO_CALLER)
			call->caller = places[call->caller];
	vec_each(outer, &thread->outer_calls)
		if ((outer->index = places[outer->index]) != NO_CALLER)
			thread->outer_calls.items[outer_kept++] = *outer;
	thread->outer_calls.count = outer_kept;
	free(places);
}

static void merge_calls(struct call_thread *thread)
{
	struct merge_key *keys = xcalloc(thread->calls.count, sizeof *keys);

	group_outer_calls(thread, keys);
	merge_into_heirs(thread, keys);
	remove_dropped_calls(thread);
	thread->merged_count = thread->calls.count;
	free(keys);
}

static void flush_thread(struct call_paths *paths, struct call_thread *thread)
{
	flush_calls(paths, thread);
	paths->waiting_count -= THREAD_COST + thread->calls.capacity;
	paths->last_thread = NULL;
	vec_free(&thread->calls);
	vec_free(&thread->outer_calls);
	free(thread);
}

// Keeps only the threads that have calls, and take no more room than `most`.
static void flush_threads_over(struct call_paths *paths, size_t most)
{
	struct call_thread *thread = paths->threads, *next;

	HASH_CLEAR(hh, paths->threads);
	for (; thread; thread = next) {
		next = thread->hh.next;
		if (thread->calls.count && THREAD_COST + thread->calls.count <= most)
			HASH_ADD(hh, paths->threads, owner, sizeof thread->owner, thread);
		else
			flush_thread(paths, thread);
	}
}

static size_t waiting_max(const struct call_paths *paths)
{
	return MAX(8 * (size_t)paths->question->keys_max, WAITING_MIN);
}

#define vec_shrink(vec)                                                             \
	((vec)->items = xreallocarray((vec)->items, (vec)->capacity = (vec)->count, \
				      sizeof *(vec)->items))

static void shrink_thread(struct call_paths *paths, struct call_thread *thread)
{
	merge_calls(thread);
	paths->waiting_count -= thread->calls.capacity - thread->calls.count;
	vec_shrink(&thread->calls);
	vec_shrink(&thread->outer_calls);
}

// If merging does not free half of the room, the largest threads stop waiting for their callers.
static void make_room(struct call_paths *paths)
{
	size_t half = waiting_max(paths) / 2, count = 0;

	flush_threads_over(paths, SIZE_MAX);
	for (struct call_thread *thread = paths->threads; thread; thread = thread->hh.next, count++)
		shrink_thread(paths, thread);
	if (count && paths->waiting_count > half)
		flush_threads_over(paths, half / count);
}

static struct call_thread *thread_for(struct call_paths *paths, uint64_t owner)
{
	struct call_thread *thread = paths->last_thread;

	if (!thread || thread->owner != owner)
		HASH_FIND(hh, paths->threads, &owner, sizeof owner, thread);
	if (!thread) {
		thread = xcalloc(1, sizeof *thread);
		thread->owner = owner;
		HASH_ADD(hh, paths->threads, owner, sizeof thread->owner, thread);
		paths->waiting_count += THREAD_COST;
	}
	return paths->last_thread = thread;
}

static struct call call_of(struct call_paths *paths, const struct hit *hit)
{
	enum row_order order = question_row_order(paths->question);
	struct call call = { .frame = use_frame(paths, hit),
			     .caller = NO_CALLER,
			     .count = 1,
			     .self_ns = hit->value - hit->extras[EXTRA_NESTED],
			     .is_slow = hit->value >= paths->question->over_ns };

	if (order == SORT_P99 || order == SORT_MAX)
		histogram_add(&call.durations,
			      &(struct bucket){ hit->value, hit->value, 1, bucket_of(hit->value) });
	return call;
}

void call_paths_take(struct call_paths *paths, const struct hit *hit)
{
	struct call_thread *thread = thread_for(paths, hit_owner(hit));
	struct outer_call own = { hit->record->time_ns, hit->extras[EXTRA_DEPTH],
				  thread->calls.count, (uint32_t)hit->extras[EXTRA_DEPTH] };
	size_t capacity = thread->calls.capacity;

	for (; thread->outer_calls.count; thread->outer_calls.count--) {
		const struct outer_call *last =
			&thread->outer_calls.items[thread->outer_calls.count - 1];

		if (last->start_ns < own.start_ns || last->depth <= own.depth)
			break;
		thread->calls.items[last->index].caller = own.index;
	}
	vec_push(&thread->calls, call_of(paths, hit));
	vec_push(&thread->outer_calls, own);
	paths->waiting_count += thread->calls.capacity - capacity;
	if (!own.depth)
		flush_calls(paths, thread);
	else if (thread->calls.count >= MAX(2 * thread->merged_count, MERGE_COUNT_MIN))
		merge_calls(thread);
	if (paths->waiting_count > waiting_max(paths))
		make_room(paths);
}

// A path comes before those that continue it, and others go by the first keys that differ.
static int by_keys(const struct call_path *a, const struct call_path *b)
{
	size_t depth = MIN(a->depth, b->depth);
	const struct call_path *left = call_path_at(a, depth), *right = call_path_at(b, depth);

	if (left == right)
		return COMPARE(a->depth, b->depth);
	while (left->caller != right->caller) {
		bool can_jump = left->jump != right->jump && left->jump->depth;

		left = can_jump ? left->jump : left->caller;
		right = can_jump ? right->jump : right->caller;
	}
	return key_compare(&left->frame->key, &right->frame->key);
}

struct ranked_path {
	wide_int measure;
	struct call_path *path;
};

static int largest_then_by_keys(const void *left, const void *right)
{
	const struct ranked_path *a = left, *b = right;

	return COMPARE(b->measure, a->measure) ?: by_keys(a->path, b->path);
}

row_list call_paths_rows(struct call_paths *paths, size_t most, size_t *row_count)
{
	enum row_order order = question_row_order(paths->question);
	struct ranked_path *ranks;
	row_list rows = { 0 };
	size_t count = 0;

	flush_threads_over(paths, 0);
	ranks = xcalloc(paths->paths.count, sizeof *ranks);
	for (size_t i = 0; i < paths->paths.size; i++) {
		struct call_path *path = paths->paths.entries[i].item;

		if (path)
			ranks[count++] =
				(struct ranked_path){ summary_measure(&path->row, order), path };
	}
	qsort(ranks, count, sizeof *ranks, largest_then_by_keys);
	for (size_t i = 0; i < MIN(count, most ?: SIZE_MAX); i++)
		vec_push(&rows, &ranks[i].path->row);
	free(ranks);
	*row_count = count;
	return rows;
}

static bool free_path(void *item, const void *context)
{
	struct call_path *path = item;

	(void)context;
	path->frame->users--;
	vec_free(&path->row.buckets);
	free(path);
	return false;
}

void call_paths_clear(struct call_paths *paths)
{
	flush_threads_over(paths, 0);
	index_filter(&paths->paths, free_path, NULL);
	sweep_frames(paths);
}
