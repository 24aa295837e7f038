// What the native back end and its hooks share.
#pragma once

#include "backend/native.h"
#include "backend/store.h"

// Precedes each record in the queue.
struct queued_record {
	uint32_t size, is_discarded;
};

// A thread that is inside a span whose sleeps are wanted, as in bpf/thread_clock.h.
struct inside_thread {
	int open_stems;
	uint64_t inside_since_ns, last_start_ns;
};

struct native {
	struct backend backend;
	struct sizing sizing;
	const struct plan *plan;
	const struct native_hit *hit; // the one that is running
	void *record, *allocation;
	struct store tables[2], spans[QUESTIONS_MAX], inside_threads;
	// Takes the ring's place. Each drain empties it.
	struct {
		char *bytes;
		uint64_t size, consumed;
	} queue;
	size_t constants_size, steps_size; // how many bytes of the plan's are in `shared`
	struct counters counters[QUESTIONS_MAX];
	struct scratch scratch;
	struct control shared;
};
