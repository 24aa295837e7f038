// A question's answer must not depend on what else is asked at its sites.
#include "machine_fixture.h"

#include <criterion/criterion.h>

#define ARGUMENTS "long n, char *text, char *other"

TestSuite(machine_sharing, .fini = machine_stop);

static const struct ask asks[] = {
	{ .kind = QUESTION_TRACE, .probe = "*" },
	{ .kind = QUESTION_TRACE,
	  .probe = "*",
	  .filter = "text == \"ab\" || other ~ \"*y*1\"",
	  .string_max = 16 },
	{ .kind = QUESTION_TRACE,
	  .probe = "*",
	  .fields = "n / 0, other, str(text, 3), comm",
	  .has_stack = true },
	{ .kind = QUESTION_TRACE, .probe = "*", .filter = "n > 1", .limit = 7 },
	{ .kind = QUESTION_COUNT, .probe = "*", .fields = "probe" },
	{ .kind = QUESTION_COUNT, .probe = "*", .fields = "text", .string_max = 16 },
	{ .kind = QUESTION_COUNT, .probe = "*", .fields = "text, other", .value = "n - 2" },
	{ .kind = QUESTION_COUNT,
	  .probe = "*",
	  .filter = "str(text) != str(other)",
	  .fields = "tid, n % 2" },
	{ .kind = QUESTION_COUNT, .probe = "*", .fields = "other", .value = "6 / n", .limit = 40 },
	{ .kind = QUESTION_HIST, .probe = "*", .fields = "text", .value = "n * -1000" },
	{ .kind = QUESTION_HIST, .probe = "*", .value = "*(u8 *)text" },
	{ .kind = QUESTION_LATENCY, .fields = "text", .string_max = 16 },
	{ .kind = QUESTION_LATENCY, .filter = "n != 1", .has_over = true },
	{ .kind = QUESTION_LATENCY, .key = "n", .fields = "other" },
	{ .kind = QUESTION_LATENCY,
	  .key = "str(text)",
	  .has_over = true,
	  .over_ns = 50,
	  .string_max = 16 },
	{ .kind = QUESTION_LATENCY, .key = "n", .keys_max = 2 },
};

static uint64_t random_text(struct machine *runner, unsigned short *seed)
{
	static const char *const texts[] = {
		"",
		"a",
		"ab",
		"yyyyyyyyyyyyyyyy",
		"yyyyyyyyyyyyyyyyyyyy1",
		"yyyyyyyyyyyyyyyyyyyy2",
		"a text that is too long for any shortcut that short ones might take, by far",
		NULL,
	};
	const char *text = texts[nrand48(seed) % LENGTH(texts)];

	// The same address holds another text at the next hit.
	runner->next_address = roundup(runner->next_address, 128);
	return text ? machine_string(runner, text) : 0;
}

static void play(struct machine *runner, unsigned short story)
{
	int sites[] = { machine_site(runner, "begin", ARGUMENTS),
			machine_site(runner, "end", ARGUMENTS) };
	unsigned short seed[3] = { story, 2, 3 };

	for (int i = 0; i < 150; i++) {
		int site = sites[nrand48(seed) % 2];
		uint64_t text, other;

		runner->next_address = MACHINE_MEMORY;
		text = random_text(runner, seed);
		other = nrand48(seed) % 4 ? random_text(runner, seed) : text;
		runner->hit.time_ns += nrand48(seed) % 100;
		runner->hit.tid = 100 + nrand48(seed) % 3;
		FIRE(runner, site, nrand48(seed) % 4, text, other);
	}
	machine_end_interval(runner);
}

static void expect_same_totals(const struct totals *a, const struct totals *b)
{
	cr_expect_gt(a->hits, 0);
	cr_expect_eq(a->hits, b->hits);
	cr_expect_eq(a->outcomes[OUTCOME_FILTERED], b->outcomes[OUTCOME_FILTERED]);
	cr_expect_eq(totals_lost(a), totals_lost(b));
	cr_expect_eq(a->unmatched_starts, b->unmatched_starts);
	cr_expect_eq(a->unmatched_ends, b->unmatched_ends);
}

Test(machine_sharing, each_question_gets_the_answer_that_it_gets_alone)
{
	unsigned short seed[3] = { 1, 2, 3 };

	for (unsigned short story = 0; story < 24; story++) {
		size_t count = story ? 2 + nrand48(seed) % 9 : QUESTIONS_MAX;
		struct ask chosen[QUESTIONS_MAX];

		for (size_t i = 0; i < count; i++)
			chosen[i] = asks[nrand48(seed) % LENGTH(asks)];
		tested = machine_new(chosen, count);
		play(tested, story);
		for (size_t i = 0; i < count; i++) {
			struct machine *alone = MACHINE(chosen[i]);
			struct totals own, shared = machine_totals(tested, i);

			play(alone, story);
			own = machine_totals(alone, 0);
			cr_assert_str_eq(machine_answer(tested, i), machine_answer(alone, 0),
					 "question %zu of story %d", i, story);
			expect_same_totals(&shared, &own);
			machine_free(alone);
		}
		machine_stop();
	}
}

static uint64_t lost(size_t question)
{
	struct totals totals = machine_totals(tested, question);

	return totals_lost(&totals);
}

Test(machine_sharing, floods_leave_room_in_the_ring)
{
	enum { HITS = 100000, RARITY = 200 };
	int site = START("long n", { .kind = QUESTION_TRACE },
			 { .kind = QUESTION_COUNT, .fields = "n" },
			 { .kind = QUESTION_TRACE, .filter = "n % 200 == 0" },
			 { .kind = QUESTION_COUNT, .fields = "n / 200" });

	for (int interval = 0; interval < 3; interval++) {
		for (uint64_t n = 0; n < HITS; n++)
			FIRE(tested, site, n);
		machine_end_interval(tested);
		cr_expect_eq(occurrences("\n", machine_answer(tested, 2)), HITS / RARITY);
		cr_expect_eq(occurrences(": 200\n", machine_answer(tested, 3)), HITS / RARITY);
	}
	cr_expect(lost(0) && lost(1) && !lost(2) && !lost(3));
}

// Without rows of its own, the second question would have to send each hit through the ring.
Test(machine_sharing, a_flood_of_keys_leaves_room_in_the_table)
{
	enum { KEYS = 100, HITS = 50000 };
	int site = START(
		"long flood, long n",
		{ .kind = QUESTION_COUNT, .filter = "flood", .fields = "n", .keys_max = KEYS },
		{ .kind = QUESTION_COUNT, .filter = "!flood", .fields = "n", .keys_max = KEYS });

	for (uint64_t n = 0; n < HITS; n++)
		FIRE(tested, site, true, n);
	for (uint64_t n = 0; n < HITS; n++)
		FIRE(tested, site, false, n % KEYS);
	machine_end_interval(tested);
	cr_expect_eq(occurrences(": 500\n", machine_answer(tested, 1)), KEYS);
}

Test(machine_sharing, abandoned_starts_evict_no_span_of_another_question)
{
	int leak = START("long n",
			 { .kind = QUESTION_LATENCY,
			   .probe = "hit",
			   .end = "never",
			   .key = "n",
			   .keys_max = 8 },
			 { .kind = QUESTION_LATENCY, .key = "n", .keys_max = 8 });

	FIRE(tested, machine_site(tested, "begin", "long n"), 1);
	for (uint64_t n = 0; n < 100; n++)
		FIRE(tested, leak, n);
	tested->hit.time_ns += 9;
	FIRE(tested, machine_site(tested, "end", "long n"), 1);
	machine_end_interval(tested);
	cr_expect_str_eq(machine_answer(tested, 1), ": 1 sum=9 9..9\n");
}

Test(machine_sharing, the_run_is_at_its_limit_once_every_question_is)
{
	int site = START("long n", { .limit = 1 }, { .limit = 3 });
	const struct backend *backend = machine_backend(tested);

	for (uint64_t n = 1; n < 6; n++) {
		FIRE(tested, site, n);
		cr_expect_eq(backend->ops->is_at_limit(backend), n >= 3);
	}
	EXPECT_ANSWER("1\n");
	cr_expect_str_eq(machine_answer(tested, 1), "1\n2\n3\n");
}
