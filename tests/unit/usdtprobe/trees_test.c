#include "call_tree_fixture.h"
#include "output/trees.h"

#include <criterion/criterion.h>

enum { AMPLE = 1 << 24, SMALL = 1 << 15 };

struct shown {
	size_t index;
	struct tree_place place;
};

static struct fake_calls calls;
static struct trees trees;
static VEC(struct shown) shown;

static void note(void *context, const void *record, const struct stack *stack,
		 const struct tree_place *place)
{
	(void)context;
	(void)stack;
	vec_push(&shown, (struct shown){ ((const struct fake_span *)record)->index, *place });
}

static void reset(void)
{
	fake_calls_free(&calls);
	vec_free(&shown);
	trees_free(&trees);
	trees = (struct trees){ .tree_bytes = AMPLE, .all_bytes = AMPLE, .handler = note };
}

TestSuite(trees, .init = reset, .fini = reset);

static void take(const struct fake_span *span)
{
	trees_take(&trees, fake_calls_hit(span), sizeof *span);
	if (trees.bytes > trees.all_bytes)
		cr_assert_fail("%zu bytes are held", trees.bytes);
}

static void take_all(bool with_roots)
{
	vec_each(index, &calls.ends)
		if (with_roots || calls.spans.items[*index].depth)
			take(&calls.spans.items[*index]);
}

// Checks that each span is shown under its own parent. Returns how many are marked as dropped.
static uint64_t check_parents(void)
{
	long ancestors[256] = { -1 };
	uint64_t dropped = 0;

	vec_each(each, &shown) {
		if (!each->place.is_rootless &&
		    calls.spans.items[each->index].parent != ancestors[each->place.depth])
			cr_assert_fail("span %zu is under another parent", each->index);
		ancestors[each->place.depth + 1] = (long)each->index;
		dropped += each->place.dropped;
	}
	return dropped;
}

Test(trees, slow_trees_come_whole_and_parents_first)
{
	size_t next = 0;

	for (uint32_t i = 0; i < 200; i++)
		fake_calls_add_tree(&calls, i % 3, 1 + i % 40, 1);
	trees.over_ns = 200;
	take_all(true);
	vec_each(span, &calls.spans) {
		if (calls.spans.items[span->root].duration_ns < trees.over_ns)
			continue;
		cr_assert(next < shown.count && shown.items[next].index == span->index &&
			  shown.items[next].place.depth == span->depth &&
			  !shown.items[next].place.is_cut);
		next++;
	}
	cr_expect(next && next == shown.count && trees.filtered == calls.spans.count - next);
	cr_expect(trees.filtered && !trees.lost && !trees.bytes);
}

Test(trees, a_cut_tree_accounts_for_every_span)
{
	for (unsigned seed = 1; seed <= 40; seed++) {
		reset();
		calls.seed = seed;
		trees.tree_bytes = SMALL;
		trees.over_ns = seed % 2 * 300ULL;
		fake_calls_add_tree(&calls, 1, 2000, 1);
		take_all(true);
		cr_assert(shown.items->index == 0 && shown.items->place.is_cut, "seed %u", seed);
		cr_assert(check_parents() == trees.lost && shown.count + trees.lost == 2000,
			  "seed %u", seed);
	}
}

Test(trees, many_threads_without_roots_stay_within_the_limit)
{
	trees.all_bytes = SMALL;
	for (uint32_t tid = 0; tid < 500; tid++)
		fake_calls_add_tree(&calls, tid, 10, 1);
	take_all(false);
	trees_flush(&trees);
	cr_expect(check_parents() == 0 && shown.count == 4500 && !trees.bytes);
	vec_each(each, &shown)
		cr_assert_eq(each->place.is_rootless, !each->place.depth);
}

Test(trees, a_root_whose_spans_have_left_is_marked_as_cut)
{
	fake_calls_add_tree(&calls, 1, 10, 1);
	take_all(false);
	trees_flush(&trees);
	take(calls.spans.items);
	cr_expect(shown.count == 10 && shown.items[9].place.is_cut && !trees.lost);
}

Test(trees, a_main_loop_loses_nothing)
{
	trees.tree_bytes = SMALL;
	for (uint64_t second = 0; second < 1000; second++)
		take(&(struct fake_span){ .record.time_ns = second * 1000000000, .depth = 1 });
	cr_expect_gt(shown.count, 0);
	trees_flush(&trees);
	cr_expect(shown.count == 1000 && !trees.lost);
}

Test(trees, nothing_follows_the_last_tree_of_the_limit)
{
	trees.limit = 1;
	fake_calls_add_tree(&calls, 1, 10, 1);
	take_all(true);
	take_all(false);
	trees_flush(&trees);
	cr_expect(shown.count == 10 && trees.filtered == 9);
}
