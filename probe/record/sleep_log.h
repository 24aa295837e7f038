// Keeps each thread's sleeps for as long as it is inside a span, to give them to the spans that
// they are within. What finds no room here becomes a sleep with no stack.
#pragma once

#include "common/index.h"
#include "record/sleeps.h"

enum {
	SLEEP_LOG_THREAD_MAX = 1 << 14, // different sleeps of one thread
	SLEEP_LOG_BYTES_MAX = 32 << 20, // for all threads, and as much again for the stacks
};

// A zeroed log is empty.
struct sleep_log {
	struct sleep_thread *threads;
	struct sleep_thread *by_use; // the same ones; that which has slept last is last
	struct index stacks;
	size_t thread_bytes, stack_bytes;
};

// What a replay sends in place of the records of the scheduler's hooks.
struct replayed_sleep {
	struct sleeper sleeper; // its tid is as hit_thread gives it
	uint64_t inside_since_ns;
	struct sleep sleep; // its stack lasts as long as the log
};

// The stack is copied, but the names of its frames must last as long as the log.
void sleep_log_fall_asleep(struct sleep_log *log, const struct sleeper *sleeper,
			   const struct stack *stack);
void sleep_log_wake(struct sleep_log *log, const struct wakeup_record *wakeup);
void sleep_log_replay(struct sleep_log *log, const struct replayed_sleep *replayed);
void sleep_log_exit(struct sleep_log *log, const struct sleeper *sleeper);
// Fills the empty list with the sleeps of a span that has just ended. They add up to
// `sleeping_ns`, and their stacks last as long as the log.
void sleep_log_find(const struct sleep_log *log, uint32_t tid, uint64_t start_ns,
		    uint64_t sleeping_ns, sleep_list *found);
// Moves all the sleeps of a thread to the empty list.
void sleep_log_take(struct sleep_log *log, uint32_t tid, sleep_list *taken);
void sleep_log_free(struct sleep_log *log);
