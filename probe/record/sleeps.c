#include "record/sleeps.h"

#include <string.h>

struct appended_sleeps {
	size_t count;
	struct sleep items[];
};

static int compare_causes(const void *left, const void *right)
{
	const struct sleep *a = left, *b = right;

	return COMPARE(a->last_start_ns, b->last_start_ns)
		       ?: COMPARE((uintptr_t)a->stack, (uintptr_t)b->stack)
		       ?: memcmp(&a->waker, &b->waker, sizeof a->waker);
}

void sleeps_merge(sleep_list *list)
{
	struct sleep *kept = list->items;

	if (list->count < 2)
		return;
	qsort(list->items, list->count, sizeof *list->items, compare_causes);
	for (const struct sleep *sleep = kept + 1; sleep < list->items + list->count; sleep++) {
		if (compare_causes(kept, sleep)) {
			*++kept = *sleep;
		} else {
			kept->count += sleep->count;
			kept->sum_ns += sleep->sum_ns;
		}
	}
	list->count = kept + 1 - list->items;
}

int sleeps_longest_first(const void *left, const void *right)
{
	const struct sleep *a = left, *b = right;

	return COMPARE(b->sum_ns, a->sum_ns) ?: compare_causes(a, b);
}

uint64_t sleeps_lost_ns(struct sleeps sleeps)
{
	uint64_t lost_ns = 0;

	vec_each(sleep, &sleeps)
		lost_ns += sleep->stack ? 0 : sleep->sum_ns;
	return lost_ns;
}

struct sleeps sleeps_of_span(const struct hit *span)
{
	const struct appended_sleeps *appended = (const void *)(span->key + span->schema->has_key);

	return span->extras[EXTRA_SLEEPING] ? (struct sleeps){ appended->items, appended->count }
					    : (struct sleeps){ 0 };
}

void *sleeps_append(const struct hit *span, size_t *size, const sleep_list *list)
{
	size_t list_size = list->count * sizeof *list->items;
	char *record = xreallocarray(NULL, *size + sizeof(struct appended_sleeps) + list_size, 1);
	struct appended_sleeps *appended = mempcpy(record, span->bytes, *size);

	appended->count = list->count;
	memcpy(appended->items, list->items, list_size);
	*size += sizeof *appended + list_size;
	return record;
}
