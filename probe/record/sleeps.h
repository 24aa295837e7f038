// Where a thread has slept, and who has woken it.
#pragma once

#include "bpf/sleep_record.h"
#include "record/hit.h"

// One or more sleeps with the same stack and waker.
struct sleep {
	uint64_t last_start_ns;	   // of the thread's spans before them; 0 outside a sleep_log
	const struct stack *stack; // NULL if it was lost; equal stacks are the same object
	struct waker waker;
	uint64_t count, sum_ns;
};

typedef VEC(struct sleep) sleep_list;

struct sleeps {
	const struct sleep *items;
	size_t count;
};

static inline void sleep_lose_cause(struct sleep *sleep)
{
	sleep->stack = NULL;
	sleep->waker = (struct waker){ 0 };
}

// Adds up those that are alike, and leaves them in the order of last_start_ns, and then by stack.
void sleeps_merge(sleep_list *list);
// A qsort comparison.
int sleeps_longest_first(const void *left, const void *right);
// The time of those that have no stack.
uint64_t sleeps_lost_ns(struct sleeps sleeps);

// The record of a span that has slept is followed by its sleeps, so they go wherever it is kept.
// This is only for a span of a question that has sleeps.
struct sleeps sleeps_of_span(const struct hit *span);
// Returns such a record, to free, and updates `size`.
void *sleeps_append(const struct hit *span, size_t *size, const sleep_list *list);
