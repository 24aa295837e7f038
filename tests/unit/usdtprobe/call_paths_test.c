#include "call_tree_fixture.h"
#include "output/call_paths.h"

#include <criterion/criterion.h>

// A path as a number, with a digit for each name. It may wrap around.
enum { NAMES = 2, BASE = 1000003 };

static uint64_t number_of_span(const struct fake_calls *calls, const struct fake_span *span)
{
	return 1 + span->name +
	       (span->parent < 0 ? 0
				 : BASE * number_of_span(calls, &calls->spans.items[span->parent]));
}

static uint64_t number_of_row(const struct summary_row *row)
{
	const struct call_path *path = (const struct call_path *)row;
	uint64_t number = 0;

	for (size_t depth = 0; depth <= path->depth; depth++)
		number = BASE * number + 1 + call_path_at(path, depth)->row.key.data->number;
	return number;
}

static bool comes_before(const struct call_path *a, const struct call_path *b)
{
	for (size_t depth = 0; depth <= MIN(a->depth, b->depth); depth++)
		if (call_path_at(a, depth) != call_path_at(b, depth))
			return call_path_at(a, depth)->row.key.data->number <
			       call_path_at(b, depth)->row.key.data->number;
	return a->depth < b->depth;
}

Test(call_paths, each_path_gets_the_self_time_of_its_spans_in_the_order_of_keys)
{
	struct question question = { .kind = QUESTION_LATENCY,
				     .has_call_paths = true,
				     .keys_max = 1 << 17,
				     .sort = SORT_KEY };

	for (unsigned seed = 1; seed <= 10; seed++) {
		struct call_paths paths = { .question = &question };
		struct fake_calls calls = { .seed = seed };
		uint64_t checksum = 0;
		size_t count;
		row_list rows;

		for (uint32_t i = 0; i < 4; i++)
			fake_calls_add_tree(&calls, i % 2, 3000, NAMES);
		vec_each(index, &calls.ends) {
			const struct fake_span *span = &calls.spans.items[*index];

			call_paths_take(&paths, fake_calls_hit(span));
			checksum += number_of_span(&calls, span) *
				    (span->duration_ns - span->nested_ns);
		}
		rows = call_paths_rows(&paths, 0, &count);
		for (size_t i = 0; i < count; i++) {
			checksum -= number_of_row(rows.items[i]) * (uint64_t)rows.items[i]->sum;
			if (i && !comes_before((void *)rows.items[i - 1], (void *)rows.items[i]))
				cr_assert_fail("seed %u: row %zu is out of order", seed, i);
		}
		cr_expect(checksum == 0 && paths.counted == calls.spans.count, "seed %u", seed);
		vec_free(&rows);
		call_paths_clear(&paths);
		fake_calls_free(&calls);
	}
}

Test(call_paths, threads_whose_roots_never_end_take_bounded_room)
{
	struct question question = { .kind = QUESTION_LATENCY,
				     .has_call_paths = true,
				     .keys_max = 10 };
	struct call_paths paths = { .question = &question };
	size_t most = 0;

	for (uint32_t i = 0; i < 200000; i++) {
		call_paths_take(&paths, fake_calls_hit(&(struct fake_span){
						.record = { .time_ns = i, .tid = i % 10000 },
						.depth = 1,
						.name = i }));
		most = MAX(most, paths.waiting_count);
	}
	call_paths_clear(&paths);
	cr_expect(most <= 1 << 16 && paths.counted == 10 && paths.without_room == 200000 - 10);
}

// Within one root, callers take turns: one is filtered at its end, and the next is not.
Test(call_paths, a_call_does_not_join_those_of_a_filtered_caller)
{
	enum { ROOT, CALLER, LEAF, TURNS = 3001 };
	struct question question = {
		.kind = QUESTION_LATENCY, .has_call_paths = true, .keys_max = 10, .sort = SORT_KEY
	};
	struct call_paths paths = { .question = &question };
	size_t count;
	row_list rows;

	for (long turn = 1; turn <= TURNS; turn++) {
		struct fake_span leaf = {
			.record.time_ns = 10 * turn + 1, .depth = 2, .parent = turn, .name = LEAF
		};
		struct fake_span caller = { .record.time_ns = 10 * turn,
					    .depth = 1,
					    .name = CALLER };

		for (int i = 0; i < 7; i++)
			call_paths_take(&paths, fake_calls_hit(&leaf));
		if (turn % 2)
			call_paths_take(&paths, fake_calls_hit(&caller));
	}
	call_paths_take(&paths, fake_calls_hit(&(struct fake_span){ .name = ROOT }));
	rows = call_paths_rows(&paths, 0, &count);
	cr_assert(count == 4);
	cr_expect(rows.items[2]->count == 7ULL * (TURNS / 2 + 1), "root;caller;leaf");
	cr_expect(rows.items[3]->count == 7ULL * (TURNS / 2), "root;leaf");
	vec_free(&rows);
	call_paths_clear(&paths);
}
