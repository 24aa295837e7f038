// Where the step machine takes hits: into rows, or through the ring.
#include "machine_fixture.h"

#include <criterion/criterion.h>
#include <stdio.h>

#define NUMBERS "long a, long b"

TestSuite(machine_table, .fini = machine_stop);

static uint64_t outcomes(enum outcome outcome)
{
	return machine_totals(tested, 0).outcomes[outcome];
}

// Fires with each of `count` keys once.
static void fire_keys(int site, uint64_t count)
{
	for (uint64_t key = 0; key < count; key++)
		FIRE(tested, site, key, 1);
}

Test(machine_table, hits_are_filtered_counted_and_summed_by_key)
{
	int site =
		START(NUMBERS,
		      { .kind = QUESTION_COUNT, .filter = "b", .fields = "a % 2", .value = "b" });

	FIRE(tested, site, 1, 10);
	FIRE(tested, site, 2, -4);
	FIRE(tested, site, 3, -3);
	FIRE(tested, site, 4, 0);
	EXPECT_ANSWER("1: 2 sum=7\n0: 1 sum=-4\n");
	cr_expect_eq(outcomes(OUTCOME_FILTERED), 1);
}

Test(machine_table, an_unknown_key_is_not_zero_and_an_unknown_value_is_lost)
{
	int site = START(NUMBERS, { .kind = QUESTION_COUNT, .fields = "0 / a", .value = "6 / b" });

	FIRE(tested, site, 0, 1);
	FIRE(tested, site, 1, 2);
	FIRE(tested, site, 1, 0);
	EXPECT_ANSWER("?: 1 sum=6\n0: 1 sum=3\n");
	cr_expect_eq(outcomes(OUTCOME_VALUE_UNKNOWN), 1);
}

Test(machine_table, a_sum_goes_past_64_bits)
{
	int site = START("u64 n", { .kind = QUESTION_COUNT, .value = "n" });

	for (int i = 0; i < 4; i++)
		FIRE(tested, site, 1ULL << 63);
	EXPECT_ANSWER(": 4 sum=36893488147419103232\n");
}

Test(machine_table, a_histogram_keeps_its_exact_extremes)
{
	int site = START(NUMBERS, { .kind = QUESTION_HIST, .fields = "a", .value = "b" });

	FIRE(tested, site, 1, 1000002);
	FIRE(tested, site, 1, 1000001);
	FIRE(tested, site, 1, 1000003);
	FIRE(tested, site, 2, INT64_MIN);
	FIRE(tested, site, 2, INT64_MAX);
	EXPECT_ANSWER("1: 3 sum=3000006 1000001..1000003\n"
		      "2: 2 sum=-1 -9223372036854775808..9223372036854775807\n");
}

Test(machine_table, each_interval_starts_afresh)
{
	int site = START(NUMBERS, { .kind = QUESTION_HIST, .fields = "a", .value = "b" });

	for (int interval = 0; interval < 5; interval++) {
		FIRE(tested, site, 7, 5);
		EXPECT_ANSWER("7: 1 sum=5 5..5\n");
	}
	EXPECT_ANSWER("");
}

Test(machine_table, more_keys_than_front_rows_are_all_counted_in_each_interval)
{
	enum { KEYS = 2 * FRONT_ROWS_MAX };
	int site = START(NUMBERS, { .kind = QUESTION_COUNT, .fields = "a", .keys_max = KEYS });

	for (int interval = 0; interval < 3; interval++) {
		// The ring would overflow if every hit crossed it.
		for (int i = 0; i < 5; i++)
			fire_keys(site, KEYS);
		machine_end_interval(tested);
		cr_expect_eq(occurrences(": 5\n", machine_answer(tested, 0)), KEYS);
	}
}

Test(machine_table, keys_past_a_full_table_are_counted_as_lost)
{
	enum { KEYS = 6000, KEPT = 10 };
	int site = START(NUMBERS, { .kind = QUESTION_COUNT, .fields = "a", .keys_max = KEPT });

	fire_keys(site, KEYS);
	fire_keys(site, KEYS);
	machine_end_interval(tested);
	cr_expect_eq(occurrences(": 2\n", machine_answer(tested, 0)), KEPT);
	cr_expect_eq(outcomes(OUTCOME_TABLE_FULL), 2 * (KEYS - KEPT));
}

Test(machine_table, hits_past_a_full_ring_are_counted_as_lost)
{
	enum { HITS = 30000, FITTING = MACHINE_RING_SIZE / (8 + sizeof(struct record) + 16) };
	int site = START(NUMBERS, { .kind = QUESTION_TRACE });

	fire_keys(site, HITS);
	machine_end_interval(tested);
	cr_expect_eq(occurrences("\n", machine_answer(tested, 0)), FITTING);
	cr_expect_eq(outcomes(OUTCOME_RING_FULL), HITS - FITTING);
	FIRE(tested, site, 1, 2);
	EXPECT_ANSWER("1 2\n");
}

Test(machine_table, a_key_that_found_the_ring_full_is_announced_by_its_next_hit)
{
	enum { KEYS = 20000 };
	int site = START(NUMBERS, { .kind = QUESTION_COUNT, .fields = "a" });
	uint64_t lost;

	fire_keys(site, KEYS);
	lost = outcomes(OUTCOME_RING_FULL);
	cr_assert_gt(lost, 0);
	machine_drain(tested);
	fire_keys(site, KEYS);
	machine_end_interval(tested);
	cr_expect_eq(occurrences(": 1\n", machine_answer(tested, 0)), lost);
	cr_expect_eq(occurrences(": 2\n", machine_answer(tested, 0)), KEYS - lost);
}

Test(machine_table, a_limit_counts_only_the_hits_that_pass_the_filter)
{
	int site = START(NUMBERS, { .filter = "a % 2", .fields = "a", .limit = 2 });
	const struct backend *backend = machine_backend(tested);

	fire_keys(site, 3);
	cr_expect_not(backend->ops->is_at_limit(backend));
	fire_keys(site, 10);
	cr_expect(backend->ops->is_at_limit(backend));
	EXPECT_ANSWER("1\n1\n");
	cr_expect_eq(machine_totals(tested, 0).hits, 5);
}

Test(machine_table, a_stack_is_copied_up_to_its_end_or_the_limit)
{
	int site = START("long a", { .has_stack = true });

	machine_string(tested, "");
	tested->pages[2] = PAGE_UNMAPPED;
	tested->hit.registers[MACHINE_SP] = MACHINE_MEMORY + 96;
	FIRE(tested, site, 1);
	tested->hit.registers[MACHINE_SP] = MACHINE_MEMORY + 3 * TEXT_PAGE + 96;
	FIRE(tested, site, 2);
	tested->hit.registers[MACHINE_SP] = 0;
	FIRE(tested, site, 3);
	EXPECT_ANSWER("1 stack=8096\n2 stack=32768\n3 stack=0\n");
}
