#include "engine/shared_sites.h"

#include <string.h>

struct queued {
	struct uprobe_site uprobe;
	int turn;
};

static int by_offset_and_turn(const void *left, const void *right)
{
	const struct queued *a = left, *b = right;

	return COMPARE(a->uprobe.offset, b->uprobe.offset) ?: COMPARE(a->turn, b->turn)
	       ?: COMPARE(a->uprobe.cookie, b->uprobe.cookie);
}

static void append_plans(step_list *to, const struct step *from, bool has_next)
{
	for (bool is_last = false; !is_last;) {
		struct plan_header header;

		memcpy(&header, from++, sizeof header);
		is_last = !(header.flags & PLAN_HAS_NEXT);
		header.flags |= has_next ? PLAN_HAS_NEXT : 0;
		memcpy(vec_push(to, (struct step){ 0 }), &header, sizeof header);
		for (size_t i = 0; i < header.step_count; i++)
			vec_push(to, *from++);
	}
}

void shared_sites_join(uprobe_site_list *uprobes, step_list *steps, const int *turns)
{
	size_t count = uprobes->count;
	struct queued *queue = xcalloc(count, sizeof *queue);
	struct uprobe_site *last = NULL;
	step_list joined = { 0 };

	for (size_t i = 0; i < count; i++)
		queue[i] = (struct queued){ uprobes->items[i], turns[i] };
	qsort(queue, count, sizeof *queue, by_offset_and_turn);
	uprobes->count = 0;
	for (size_t i = 0; i < count; i++) {
		const struct uprobe_site *uprobe = &queue[i].uprobe;

		if (!last || last->offset != uprobe->offset)
			last = vec_push(uprobes,
					(struct uprobe_site){ uprobe->offset, 0, joined.count });
		last->semaphore_offset = last->semaphore_offset ?: uprobe->semaphore_offset;
		if (uprobe->offset != HEADER_PADDING)
			append_plans(&joined, steps->items + uprobe->cookie,
				     i + 1 < count && queue[i + 1].uprobe.offset == uprobe->offset);
	}
	vec_free(steps);
	*steps = joined;
	free(queue);
}
