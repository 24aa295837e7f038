// A span has the sleeps whose last START is its own or a later one. So sleeps that follow the same
// START can be added up at once, and a long span takes little room.
#include "record/sleep_log.h"

#include "common/hash.h"

#include <utlist.h>

enum { MERGE_COUNT_MIN = 16 };

struct sleep_thread {
	uint32_t tid;
	uint64_t inside_since_ns;
	uint64_t asleep_ns; // of the sleep that has this stack
	const struct stack *stack;
	sleep_list sleeps; // in the order of last_start_ns
	size_t merged_count;
	struct sleep_thread *prev, *next;
	UT_hash_handle hh;
};

static size_t bytes_of(const struct sleep_thread *thread)
{
	return sizeof *thread + thread->sleeps.capacity * sizeof *thread->sleeps.items;
}

static struct sleep_thread *find_thread(const struct sleep_log *log, uint32_t tid)
{
	struct sleep_thread *thread;

	HASH_FIND_INT(log->threads, &tid, thread);
	return thread;
}

static void free_thread(struct sleep_thread *thread)
{
	vec_free(&thread->sleeps);
	free(thread);
}

static void drop_thread(struct sleep_log *log, struct sleep_thread *thread)
{
	log->thread_bytes -= bytes_of(thread);
	DL_DELETE(log->by_use, thread);
	HASH_DEL(log->threads, thread);
	free_thread(thread);
}

static struct sleep_thread *use_thread(struct sleep_log *log, uint32_t tid)
{
	struct sleep_thread *thread;

	while (log->threads && log->thread_bytes > SLEEP_LOG_BYTES_MAX)
		drop_thread(log, log->by_use);
	if ((thread = find_thread(log, tid))) {
		DL_DELETE(log->by_use, thread);
	} else {
		thread = xcalloc(1, sizeof *thread);
		thread->tid = tid;
		HASH_ADD_INT(log->threads, tid, thread);
		log->thread_bytes += bytes_of(thread);
	}
	DL_APPEND(log->by_use, thread);
	return thread;
}

static bool is_same_stack(const void *left, const void *right)
{
	const struct stack *a = left, *b = right;

	return a->depth == b->depth && a->is_cut == b->is_cut &&
	       memcmp(a->frames, b->frames, a->depth * sizeof *a->frames) == 0;
}

// NULL if the stack is new, and there is no room for it.
static const struct stack *keep_stack(struct sleep_log *log, const struct stack *stack)
{
	size_t frames_size = stack->depth * sizeof *stack->frames;
	uint64_t hash = index_hash(stack->frames, frames_size);
	struct index_entry *entry = index_find(&log->stacks, hash, is_same_stack, stack);

	if (!entry->item && log->stack_bytes < SLEEP_LOG_BYTES_MAX) {
		index_fill(&log->stacks, entry, hash, xmemdup(stack, sizeof *stack + frames_size));
		log->stack_bytes += sizeof *stack + frames_size;
	}
	return entry->item;
}

void sleep_log_fall_asleep(struct sleep_log *log, const struct sleeper *sleeper,
			   const struct stack *stack)
{
	struct sleep_thread *thread = use_thread(log, sleeper->tid);

	thread->asleep_ns = sleeper->asleep_ns;
	thread->stack = keep_stack(log, stack);
}

// A main loop is a span with no end of others within it. Its older sleeps are then added up as if
// no START had come between them, which is right for the loop and for the spans that are recent.
static void make_room(sleep_list *sleeps)
{
	sleeps_merge(sleeps);
	if (sleeps->count <= SLEEP_LOG_THREAD_MAX)
		return;
	for (size_t i = 0; i < sleeps->count - SLEEP_LOG_THREAD_MAX / 2; i++)
		sleeps->items[i].last_start_ns = sleeps->items->last_start_ns;
	sleeps_merge(sleeps);
	if (sleeps->count <= SLEEP_LOG_THREAD_MAX)
		return;
	// There are too many different ones, so the shortest of the older lose their causes.
	qsort(sleeps->items, sleeps->count - SLEEP_LOG_THREAD_MAX / 2, sizeof *sleeps->items,
	      sleeps_longest_first);
	for (size_t i = SLEEP_LOG_THREAD_MAX / 2; i < sleeps->count - SLEEP_LOG_THREAD_MAX / 2; i++)
		sleep_lose_cause(&sleeps->items[i]);
	sleeps_merge(sleeps);
}

static void add_sleep(struct sleep_log *log, struct sleep_thread *thread, uint64_t inside_since_ns,
		      struct sleep sleep)
{
	log->thread_bytes -= bytes_of(thread);
	if (thread->inside_since_ns != inside_since_ns) {
		thread->inside_since_ns = inside_since_ns;
		thread->merged_count = 0;
		vec_free(&thread->sleeps);
	}
	vec_push(&thread->sleeps, sleep);
	if (thread->sleeps.count >= MAX(2 * thread->merged_count, MERGE_COUNT_MIN)) {
		make_room(&thread->sleeps);
		thread->merged_count = thread->sleeps.count;
	}
	log->thread_bytes += bytes_of(thread);
}

void sleep_log_wake(struct sleep_log *log, const struct wakeup_record *wakeup)
{
	struct sleep_thread *thread = use_thread(log, wakeup->sleeper.tid);
	bool has_stack = thread->asleep_ns == wakeup->sleeper.asleep_ns;

	add_sleep(log, thread, wakeup->inside_since_ns,
		  (struct sleep){ wakeup->last_start_ns, has_stack ? thread->stack : NULL,
				  wakeup->waker, 1, wakeup->duration_ns });
}

void sleep_log_replay(struct sleep_log *log, const struct replayed_sleep *replayed)
{
	add_sleep(log, use_thread(log, replayed->sleeper.tid), replayed->inside_since_ns,
		  replayed->sleep);
}

void sleep_log_exit(struct sleep_log *log, const struct sleeper *sleeper)
{
	struct sleep_thread *thread = find_thread(log, sleeper->tid);

	if (thread)
		drop_thread(log, thread);
}

// The handler counts no more sleep than a span's duration, though it can itself wait for a page.
void sleep_log_find(const struct sleep_log *log, uint32_t tid, uint64_t start_ns,
		    uint64_t sleeping_ns, sleep_list *found)
{
	const struct sleep_thread *thread = find_thread(log, tid);

	for (size_t i = thread ? thread->sleeps.count : 0;
	     sleeping_ns && i-- && thread->sleeps.items[i].last_start_ns >= start_ns;) {
		struct sleep *sleep = vec_push(found, thread->sleeps.items[i]);

		sleep->last_start_ns = 0;
		sleep->sum_ns = MIN(sleep->sum_ns, sleeping_ns);
		sleeping_ns -= sleep->sum_ns;
	}
	if (sleeping_ns)
		vec_push(found, (struct sleep){ .sum_ns = sleeping_ns });
	sleeps_merge(found);
}

void sleep_log_take(struct sleep_log *log, uint32_t tid, sleep_list *taken)
{
	struct sleep_thread *thread = find_thread(log, tid);

	if (!thread)
		return;
	vec_each(sleep, &thread->sleeps)
		vec_push(taken, *sleep);
	thread->sleeps.count = thread->merged_count = 0;
	sleeps_merge(taken);
}

void sleep_log_free(struct sleep_log *log)
{
	HASH_FREE_ALL(log->threads, free_thread);
	index_free_items(&log->stacks);
}
