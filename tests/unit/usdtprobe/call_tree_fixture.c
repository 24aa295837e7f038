#include "call_tree_fixture.h"

static uint64_t add_span(struct fake_calls *calls, struct fake_span span, size_t size,
			 unsigned name_count)
{
	size_t index = span.index = calls->spans.count;
	struct fake_span child = span;

	span.record.time_ns = calls->now_ns += 1 + rand_r(&calls->seed) % 9;
	span.name = rand_r(&calls->seed) % name_count;
	vec_push(&calls->spans, span);
	child.parent = (long)index;
	child.depth++;
	for (size_t left = size - 1, share; left; left -= share) {
		share = 1 + rand_r(&calls->seed) % left;
		span.nested_ns += add_span(calls, child, share, name_count);
	}
	calls->now_ns += 1 + rand_r(&calls->seed) % 9;
	span.duration_ns = calls->now_ns - span.record.time_ns;
	calls->spans.items[index] = span;
	vec_push(&calls->ends, index);
	return span.duration_ns;
}

void fake_calls_add_tree(struct fake_calls *calls, uint32_t tid, size_t size, unsigned name_count)
{
	add_span(calls,
		 (struct fake_span){ .record.tid = tid, .root = calls->spans.count, .parent = -1 },
		 size, name_count);
}

const struct hit *fake_calls_hit(const struct fake_span *span)
{
	static const struct schema schema = { .fields.count = 1 };
	static uint64_t extras[EXTRA_FIRST_PART];
	static struct hit hit = { .schema = &schema, .extras = extras };

	hit.bytes = span;
	hit.record = &span->record;
	hit.value = span->duration_ns;
	hit.data[0] = (struct datum){ .kind = FIELD_INTEGER, .number = span->name };
	extras[EXTRA_NESTED] = span->nested_ns;
	extras[EXTRA_DEPTH] = span->depth ? (uint64_t)span->parent << 32 | span->depth : 0;
	return &hit;
}

void fake_calls_free(struct fake_calls *calls)
{
	vec_free(&calls->spans);
	vec_free(&calls->ends);
}
