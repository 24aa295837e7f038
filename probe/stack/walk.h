// The inside of the unwinder, and what its parts share while they look at one process.
#pragma once

#include "stack/space.h"

#include <pthread.h>

enum { CACHE_BITS = 13 };

// Spares a frame the search for its mapping, and then for its place in the file.
struct cached_point {
	uint64_t layout, address;
	const struct code_point *point; // NULL outside any ELF file
	bool has_lines;
};

struct unwinder {
	int machine;
	pthread_mutex_t lock; // over the next two; the rest belongs to the thread that unwinds
	struct space_table spaces;
	pid_t jvm_pid; // the last that has loaded a JVM, until its files are read; or 0
	int news_fd;
	struct name_table names;
	struct jit_context jits;
	name_list jit_names;
	struct known_stack *stacks;
	size_t stack_bytes;
	struct stack *scratch;
	struct cached_point cache[1 << CACHE_BITS];
};

// One walk up a stack.
struct walk {
	pid_t pid;
	uint64_t time_ns;
	bool has_lines;
	// These two must be found again whenever the lock has been let go.
	const struct space *space;
	uint64_t layout; // 0 if the sample is older than the layout
	struct stack_copy copy;
};

// The lock is held before and after each of these, but for the time between the last two.
void walk_find_space(const struct unwinder *unwinder, struct walk *walk);
// What is read of files and processes can take long, and news of short processes must not wait for
// that. The module and the JIT compiler, either of which may be NULL, stay until the end.
void walk_start_reading(struct unwinder *unwinder, struct module *module, struct jit *jit);
void walk_end_reading(struct unwinder *unwinder, struct walk *walk, struct module *module,
		      struct jit *jit);

// How much higher than its link-time addresses the region's file lies. It reads the file.
bool region_bias(const struct region *region, uint64_t *bias);

static inline struct jit *walk_jit(const struct walk *walk)
{
	return walk->space ? walk->space->jit : NULL;
}
