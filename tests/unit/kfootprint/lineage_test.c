#include "tools/footprint/lineage.h"

#include <criterion/criterion.h>

Test(lineage, threads_take_the_nearest_tag_above_them)
{
	static const struct {
		uint32_t tid, pid, parent;
		uint8_t before, after;
	} cases[] = {
		{ 1, 1, 0, TAG_NONE, TAG_NONE },
		{ 20, 20, 1, 1, 1 },
		{ 21, 20, 1, TAG_NONE, 1 },
		{ 4, 3, 20, TAG_NONE, 1 }, // its first thread has ended
		{ 2, 2, 3, TAG_NONE, 1 },
		{ 10, 10, 2, 2, 2 },
		{ 11, 11, 10, TAG_NONE, 2 },
		{ 30, 30, 20, TAG_SELF, TAG_SELF },
		{ 31, 31, 30, TAG_NONE, TAG_NONE },
	};
	struct footprint_tags tags[32] = { 0 };
	thread_list threads = { 0 };

	for (size_t i = 0; i < LENGTH(cases); i++) {
		tags[cases[i].tid].tree = cases[i].before;
		vec_push(&threads,
			 (struct footprint_thread){ .tid = cases[i].tid,
						    .process = { .pid = cases[i].pid,
								 .parent = cases[i].parent,
								 .tags = tags[cases[i].tid] } });
	}
	lineage_sort(&threads);
	cr_expect(lineage_spread_tags(&threads, tags));
	cr_expect_not(lineage_spread_tags(&threads, tags));
	for (size_t i = 0; i < LENGTH(cases); i++)
		cr_expect_eq(tags[cases[i].tid].tree, cases[i].after, "thread %u", cases[i].tid);
	vec_free(&threads);
}
