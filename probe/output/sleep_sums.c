#include "output/sleep_sums.h"

enum { MERGE_COUNT_MIN = 4 };

struct sleep_sums {
	sleep_list list;
	size_t merged_count; // it has taken room for so many
	struct sleep_room *room;
};

// Past the room, the shortest sleeps become one without a stack, which takes no room of its own.
static void settle(struct sleep_sums *sums)
{
	sleep_list *list = &sums->list;
	size_t most = sums->merged_count + sums->room->left;

	sleeps_merge(list);
	if (list->count > most) {
		qsort(list->items, list->count, sizeof *list->items, sleeps_longest_first);
		sums->room->lost_ns -= sleeps_lost_ns((struct sleeps){ list->items, list->count });
		for (size_t i = most; i < list->count; i++)
			sleep_lose_cause(&list->items[i]);
		sleeps_merge(list);
		sums->room->lost_ns += sleeps_lost_ns((struct sleeps){ list->items, list->count });
	}
	sums->merged_count = MIN(list->count, most);
	sums->room->left = most - sums->merged_count;
}

void sleep_sums_add(struct sleep_sums **sums, struct sleep_room *room, struct sleeps sleeps)
{
	if (!sleeps.count)
		return;
	if (!*sums)
		*sums = xmemdup(&(struct sleep_sums){ .room = room }, sizeof **sums);
	vec_each(sleep, &sleeps)
		vec_push(&(*sums)->list, *sleep);
	if ((*sums)->list.count >= MAX(2 * (*sums)->merged_count, MERGE_COUNT_MIN))
		settle(*sums);
}

struct sleeps sleep_sums_get(struct sleep_sums *sums)
{
	if (!sums)
		return (struct sleeps){ 0 };
	settle(sums);
	return (struct sleeps){ sums->list.items, sums->list.count };
}

void sleep_sums_free(struct sleep_sums **sums)
{
	if (!*sums)
		return;
	(*sums)->room->left += (*sums)->merged_count;
	vec_free(&(*sums)->list);
	free(*sums);
	*sums = NULL;
}
