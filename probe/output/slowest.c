#include "output/slowest.h"

uint64_t slowest_offer(struct slowest *slowest, const struct hit *hit, size_t record_size)
{
	size_t at = 0, count = slowest->spans.count;
	struct slow_span *heap;

	if (count < slowest->most) {
		vec_push(&slowest->spans, (struct slow_span){ 0 });
		heap = slowest->spans.items;
		for (at = count++; at && heap[(at - 1) / 2].duration_ns > hit->value;
		     at = (at - 1) / 2)
			heap[at] = heap[(at - 1) / 2];
	} else if (hit->value > (heap = slowest->spans.items)->duration_ns) {
		free(heap->record);
		for (size_t child; (child = 2 * at + 1) < count; at = child) {
			child += child + 1 < count &&
				 heap[child + 1].duration_ns < heap[child].duration_ns;
			if (heap[child].duration_ns >= hit->value)
				break;
			heap[at] = heap[child];
		}
	} else {
		return heap->duration_ns;
	}
	heap[at] = (struct slow_span){ hit->value, xmemdup(hit->bytes, record_size), hit->stack };
	return count < slowest->most ? 0 : heap->duration_ns;
}

static int faster_first(const void *left, const void *right)
{
	const struct slow_span *a = left, *b = right;

	return (a->duration_ns > b->duration_ns) - (a->duration_ns < b->duration_ns);
}

void slowest_sort(struct slowest *slowest)
{
	if (slowest->spans.count)
		qsort(slowest->spans.items, slowest->spans.count, sizeof *slowest->spans.items,
		      faster_first);
}

void slowest_clear(struct slowest *slowest)
{
	vec_each(span, &slowest->spans)
		free(span->record);
	vec_free(&slowest->spans);
}
