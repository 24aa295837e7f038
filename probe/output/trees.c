// A thread's spans wait in any order until their root ends. A span's parent is found by time, as
// the depth from the kernel also counts spans that were filtered or never ended.
#include "output/trees.h"

#include "common/clock.h"
#include "common/hash.h"
#include "record/key.h"

// A root that has lasted so long and has so many children is likely a main loop, and may never end.
#define MAIN_LOOP_NS (10 * NS_PER_S)
enum { MAIN_LOOP_CHILDREN = 16 };
#define NO_PARENT UINT32_MAX

struct waiting_span {
	uint64_t start_ns, end_ns, self_ns;
	uint64_t dropped;
	void *record; // NULL if this only stands for dropped spans whose parent has not ended
	const struct stack *stack;
	uint32_t bytes, depth;
	// Set by arrange:
	uint32_t parent, level;
	bool is_in_slow_tree;
};

struct tree_thread {
	uint64_t owner;
	VEC(struct waiting_span) spans;
	size_t bytes;
	uint64_t first_end_ns;
	UT_hash_handle hh;
};

// A vector may have room for twice its items.
enum { SPAN_BYTES = 2 * sizeof(struct waiting_span), THREAD_BYTES = 1024 };

static void set_bytes(struct trees *trees, struct tree_thread *thread, size_t bytes)
{
	trees->bytes += bytes - thread->bytes;
	thread->bytes = bytes;
}

static int parents_first(const void *left, const void *right)
{
	const struct waiting_span *a = left, *b = right;

	return COMPARE(a->start_ns, b->start_ns) ?: COMPARE(a->depth, b->depth);
}

static bool contains(const struct waiting_span *outer, const struct waiting_span *inner)
{
	return outer->record && outer->end_ns >= inner->end_ns && outer->depth < inner->depth;
}

static bool is_slow(const struct trees *trees, const struct waiting_span *span)
{
	return span->end_ns - span->start_ns >= trees->over_ns;
}

// Sorts the spans into the order in which they are shown, and finds the parent of each.
static void arrange(const struct trees *trees, struct tree_thread *thread)
{
	struct waiting_span *spans = thread->spans.items;

	qsort(spans, thread->spans.count, sizeof *spans, parents_first);
	for (uint32_t i = 0; i < thread->spans.count; i++) {
		uint32_t parent = i ? i - 1 : NO_PARENT;

		while (parent != NO_PARENT && !contains(&spans[parent], &spans[i]))
			parent = spans[parent].parent;
		spans[i].parent = parent;
		spans[i].level = parent == NO_PARENT ? 0 : spans[parent].level + 1;
		spans[i].is_in_slow_tree = parent == NO_PARENT ? is_slow(trees, &spans[i])
							       : spans[parent].is_in_slow_tree;
	}
}

static bool is_at_limit(const struct trees *trees)
{
	return trees->limit && trees->root_count >= trees->limit;
}

// The tree is the spans from `first` to before `end`.
static void hand_over(struct trees *trees, struct waiting_span *spans, size_t first, size_t end)
{
	const struct waiting_span *root = &spans[first];
	uint64_t kept = 0, dropped = 0, self_ns = 0;
	bool is_cut;

	for (size_t i = first; i < end; i++) {
		kept += spans[i].record != NULL;
		dropped += spans[i].dropped;
		self_ns += spans[i].self_ns;
		if (!spans[i].record && i > first)
			spans[spans[i].parent].dropped += spans[i].dropped;
	}
	if (!root->is_in_slow_tree || is_at_limit(trees)) {
		trees->filtered += kept + dropped;
		return;
	}
	trees->lost += dropped;
	trees->root_count += !root->depth;
	// Spans that have left before their root show as time that nothing accounts for.
	is_cut = dropped ||
		 (root->start_ns <= trees->flushed_ns && self_ns < root->end_ns - root->start_ns);
	for (size_t i = first; i < end; i++)
		if (spans[i].record)
			trees->handler(trees->context, spans[i].record, spans[i].stack,
				       &(struct tree_place){ spans[i].level, spans[i].dropped,
							     i == first && is_cut,
							     i == first && root->depth });
}

static void free_thread(struct tree_thread *thread)
{
	vec_each(span, &thread->spans)
		free(span->record);
	vec_free(&thread->spans);
	free(thread);
}

// Hands over all that the thread has, and forgets it.
static void flush_thread(struct trees *trees, struct tree_thread *thread)
{
	struct waiting_span *spans = thread->spans.items;
	size_t count = thread->spans.count;

	arrange(trees, thread);
	for (size_t first = 0, end = 1; first < count; first = end++) {
		while (end < count && spans[end].level)
			end++;
		hand_over(trees, spans, first, end);
		if (spans[first].depth)
			trees->flushed_ns = MAX(trees->flushed_ns, spans[first].end_ns);
	}
	set_bytes(trees, thread, 0);
	HASH_DEL(trees->threads, thread);
	free_thread(thread);
}

// How many bytes the spans of each depth may keep, so that the outer ones come first.
struct allowance {
	size_t *by_depth;
	size_t depth_count;
};

static struct allowance allow(const struct tree_thread *thread, bool for_slow_trees, size_t bytes)
{
	struct allowance allowance = { 0 };

	vec_each(span, &thread->spans)
		allowance.depth_count = MAX(allowance.depth_count, span->depth + 1U);
	allowance.by_depth = xcalloc(allowance.depth_count, sizeof *allowance.by_depth);
	vec_each(span, &thread->spans)
		if (span->record && span->is_in_slow_tree == for_slow_trees)
			allowance.by_depth[span->depth] += span->bytes;
	for (size_t depth = 0; depth < allowance.depth_count; depth++) {
		allowance.by_depth[depth] = MIN(allowance.by_depth[depth], bytes);
		bytes -= allowance.by_depth[depth];
	}
	return allowance;
}

// Of the last depth that has room, the earliest spans stay.
static bool take_allowance(const struct allowance *allowance, const struct waiting_span *span)
{
	size_t *left = &allowance->by_depth[span->depth];
	bool fits = span->bytes <= *left;

	*left = fits ? *left - span->bytes : 0;
	return fits;
}

static bool can_stand_for(const struct waiting_span *gap, const struct waiting_span *span)
{
	return !gap->record && gap->depth == span->depth &&
	       gap->is_in_slow_tree == span->is_in_slow_tree;
}

// Drops the deepest spans. Subtrees that last --over have room of their own, as they are shown
// even if the root never ends.
static void cut(struct trees *trees, struct tree_thread *thread)
{
	struct waiting_span *spans = thread->spans.items;
	// For each span, the new index of itself, or of that which counts it as dropped.
	uint32_t *heirs = xcalloc(thread->spans.count, sizeof *heirs), kept = 0;
	bool *is_kept = xcalloc(thread->spans.count, sizeof *is_kept);
	struct allowance allowances[2];
	size_t bytes = THREAD_BYTES;

	arrange(trees, thread);
	for (size_t i = 0; i < LENGTH(allowances); i++)
		allowances[i] = allow(thread, i, trees->tree_bytes / (trees->over_ns ? 3 : 2));
	for (size_t i = 0; i < thread->spans.count; i++) {
		struct waiting_span span = spans[i];
		bool is_top = span.parent == NO_PARENT;

		is_kept[i] = span.record && (is_top || is_kept[span.parent]) &&
			     take_allowance(&allowances[span.is_in_slow_tree], &span);
		if (!is_kept[i]) {
			span.dropped += span.record != NULL;
			free(span.record);
			span.record = NULL;
			span.bytes = SPAN_BYTES;
		}
		if (!is_kept[i] && !is_top) {
			heirs[i] = heirs[span.parent];
			spans[heirs[i]].dropped += span.dropped;
			continue;
		}
		if (!is_kept[i] && kept && can_stand_for(&spans[kept - 1], &span))
			span.dropped += spans[--kept].dropped;
		else
			bytes += span.bytes;
		heirs[i] = kept;
		spans[kept++] = span;
	}
	thread->spans.count = kept;
	set_bytes(trees, thread, bytes);
	for (size_t i = 0; i < LENGTH(allowances); i++)
		free(allowances[i].by_depth);
	free(is_kept);
	free(heirs);
}

static bool is_in_main_loop(const struct tree_thread *thread, uint64_t now_ns)
{
	uint32_t least_depth = UINT32_MAX;
	size_t children = 0;

	vec_each(span, &thread->spans)
		least_depth = MIN(least_depth, span->depth);
	vec_each(span, &thread->spans)
		children += span->depth == least_depth;
	return children >= MAIN_LOOP_CHILDREN && now_ns >= thread->first_end_ns + MAIN_LOOP_NS;
}

static void make_room_in_tree(struct trees *trees, struct tree_thread *thread, uint64_t now_ns)
{
	if (!is_in_main_loop(thread, now_ns))
		cut(trees, thread);
	if (thread->bytes > trees->tree_bytes / 4 * 3)
		flush_thread(trees, thread);
}

// What stays takes at most half of the room.
static void flush_large_threads(struct trees *trees)
{
	size_t share = trees->all_bytes / 2 / HASH_COUNT(trees->threads);
	struct tree_thread *thread, *next;

	HASH_ITER(hh, trees->threads, thread, next)
		if (thread->bytes > share)
			flush_thread(trees, thread);
}

// The copy has its own stack, as the unwinder may drop that before the root ends.
static void copy_record(struct waiting_span *span, const struct hit *hit, size_t record_size)
{
	static const struct schema no_fields;
	struct tuple stack = { .schema = &no_fields, .stack = hit->stack };
	size_t size = RECORD_ALIGN(record_size) + key_size(&stack);
	char *copy = memcpy(xreallocarray(NULL, size, 1), hit->bytes, record_size);

	span->record = copy;
	span->stack = key_copy(&stack, copy + RECORD_ALIGN(record_size)).stack;
	span->bytes = SPAN_BYTES + size;
}

static struct tree_thread *thread_for(struct trees *trees, const struct hit *hit)
{
	uint64_t owner = hit_owner(hit);
	struct tree_thread *thread;

	HASH_FIND(hh, trees->threads, &owner, sizeof owner, thread);
	if (thread)
		return thread;
	thread = xcalloc(1, sizeof *thread);
	thread->owner = owner;
	thread->first_end_ns = hit->record->time_ns + hit->value;
	HASH_ADD(hh, trees->threads, owner, sizeof owner, thread);
	set_bytes(trees, thread, THREAD_BYTES);
	return thread;
}

void trees_take(struct trees *trees, const struct hit *hit, size_t record_size)
{
	struct tree_thread *thread = thread_for(trees, hit);
	struct waiting_span span = { .start_ns = hit->record->time_ns,
				     .end_ns = hit->record->time_ns + hit->value,
				     .self_ns = hit->value - hit->extras[EXTRA_NESTED],
				     .depth = hit->extras[EXTRA_DEPTH] };

	copy_record(&span, hit, record_size);
	vec_push(&thread->spans, span);
	set_bytes(trees, thread, thread->bytes + span.bytes);
	if (!span.depth)
		flush_thread(trees, thread);
	else if (thread->bytes > trees->tree_bytes)
		make_room_in_tree(trees, thread, span.end_ns);
	if (trees->threads && trees->bytes > trees->all_bytes)
		flush_large_threads(trees);
}

void trees_flush(struct trees *trees)
{
	struct tree_thread *thread, *next;

	HASH_ITER(hh, trees->threads, thread, next)
		flush_thread(trees, thread);
}

void trees_free(struct trees *trees)
{
	HASH_FREE_ALL(trees->threads, free_thread);
}
