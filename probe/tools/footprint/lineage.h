// Finds the ancestors of threads in a list of all threads.
#pragma once

#include "bpf/tools/footprint/footprint.h"
#include "common/memory.h"

#include <stdint.h>

typedef VEC(struct footprint_thread) thread_list;

// Sorts the list by process, as the other functions expect.
void lineage_sort(thread_list *threads);
// Gives each untagged thread the tree tag of its nearest tagged ancestor, in the list and in
// `tags` (by tid). Returns whether any thread got one.
bool lineage_spread_tags(thread_list *threads, struct footprint_tags *tags);
// The parent process's thread in the list, or NULL.
struct footprint_thread *lineage_parent(const thread_list *threads,
					const struct footprint_thread *thread);
