#include "tools/footprint/lineage.h"

static int by_pid(const void *left, const void *right)
{
	return (int)((const struct footprint_thread *)left)->process.pid -
	       (int)((const struct footprint_thread *)right)->process.pid;
}

void lineage_sort(thread_list *threads)
{
	if (threads->count)
		qsort(threads->items, threads->count, sizeof *threads->items, by_pid);
}

struct footprint_thread *lineage_parent(const thread_list *threads,
					const struct footprint_thread *thread)
{
	struct footprint_thread key = { .process.pid = thread->process.parent };

	return bsearch(&key, threads->items, threads->count, sizeof key, by_pid);
}

static uint8_t inherited_tag(const thread_list *threads, const struct footprint_thread *thread,
			     const struct footprint_tags *tags)
{
	// The tag is looked up by process id, which keeps its tag even after the main thread has
	// exited.
	for (size_t steps = 0; thread && steps < threads->count; steps++) {
		if (tags[thread->process.pid].tree)
			return tags[thread->process.pid].tree;
		thread = lineage_parent(threads, thread);
	}
	return TAG_NONE;
}

bool lineage_spread_tags(thread_list *threads, struct footprint_tags *tags)
{
	bool any = false;

	vec_each(thread, threads) {
		uint8_t tag =
			thread->process.tags.tree ? TAG_NONE : inherited_tag(threads, thread, tags);

		// kfootprint may have inherited children from the program that executed it. They
		// are not part of kfootprint, so they do not get its tag.
		if (!tag || (tag == TAG_SELF && tags[thread->process.pid].tree != TAG_SELF))
			continue;
		tags[thread->tid].tree = thread->process.tags.tree = tag;
		any = true;
	}
	return any;
}
