// How the step machine gives each END its START.
#include "machine_fixture.h"

#include <criterion/criterion.h>
#include <stdio.h>

static int begin_site, end_site;

TestSuite(machine_span, .fini = machine_stop);

// Unless it asks for a summary, each span is a line.
static void start(struct ask ask, bool is_summary)
{
	ask.kind = QUESTION_LATENCY;
	ask.has_over = !is_summary;
	ask.fields = ask.fields ?: "id";
	tested = MACHINE(ask);
	begin_site = machine_site(tested, "begin", "long id, char *text");
	end_site = machine_site(tested, "end", "long id");
}

static void begin(uint64_t time_ns, uint64_t id)
{
	tested->hit.time_ns = time_ns;
	FIRE(tested, begin_site, id, 0);
}

static void end(uint64_t time_ns, uint64_t id)
{
	tested->hit.time_ns = time_ns;
	FIRE(tested, end_site, id);
}

static void expect_unmatched(uint64_t starts, uint64_t ends)
{
	struct totals totals = machine_totals(tested, 0);

	cr_expect_eq(totals.unmatched_starts, starts);
	cr_expect_eq(totals.unmatched_ends, ends);
	cr_expect_eq(totals_lost(&totals), 0);
}

Test(machine_span, spans_nest)
{
	start((struct ask){ 0 }, false);
	end(5, 9);
	begin(10, 1);
	begin(20, 2);
	begin(30, 3);
	end(31, 3);
	end(45, 2);
	end(110, 1);
	begin(200, 4);
	EXPECT_ANSWER("3 = 1\n2 = 25\n1 = 100\n");
	expect_unmatched(1, 1);
}

Test(machine_span, each_thread_has_its_own)
{
	start((struct ask){ 0 }, false);
	begin(10, 1);
	tested->hit.tid++;
	begin(20, 1);
	tested->hit.tid--;
	end(30, 1);
	tested->hit.tid++;
	end(70, 1);
	EXPECT_ANSWER("1 = 20\n1 = 50\n");
}

Test(machine_span, a_filtered_start_takes_its_own_end)
{
	start((struct ask){ .filter = "id != 2" }, false);
	begin(10, 1);
	begin(20, 2);
	end(30, 2);
	end(40, 1);
	EXPECT_ANSWER("1 = 30\n");
	expect_unmatched(0, 0);
}

Test(machine_span, over_and_a_limit_count_whole_spans)
{
	start((struct ask){ .over_ns = 3, .limit = 2 }, false);
	for (uint64_t id = 1; id < 9; id++) {
		begin(100 * id, id);
		end(101 * id, id);
	}
	EXPECT_ANSWER("3 = 3\n4 = 4\n");
}

Test(machine_span, a_summary_has_the_durations_of_each_key)
{
	start((struct ask){ .fields = "id % 2" }, true);
	for (uint64_t id = 1; id < 6; id++) {
		begin(100 * id, id);
		end(101 * id, id);
	}
	EXPECT_ANSWER("1: 3 sum=9 1..5\n0: 2 sum=6 2..4\n");
}

Test(machine_span, a_key_pairs_across_threads_but_not_across_processes)
{
	start((struct ask){ .key = "id" }, false);
	begin(10, 1);
	begin(20, 2);
	begin(25, 2);
	tested->hit.pid++;
	end(30, 1);
	tested->hit.pid--;
	tested->hit.tid++;
	end(40, 1);
	end(50, 2);
	end(60, 2);
	EXPECT_ANSWER("1 = 30\n2 = 25\n2 = 40\n");
	expect_unmatched(0, 1);
}

Test(machine_span, a_start_keeps_a_long_text_as_it_was)
{
	char text[1000] = "", line[sizeof text + 32];

	start((struct ask){ .fields = "text" }, false);
	for (size_t length = 0; length < sizeof text - 1; length++) {
		tested->next_address = MACHINE_MEMORY;
		FIRE(tested, begin_site, 1, machine_string(tested, text));
		tested->next_address = MACHINE_MEMORY;
		FIRE(tested, begin_site, 2, machine_string(tested, "inner"));
		FIRE(tested, end_site, 2);
		FIRE(tested, end_site, 1);
		snprintf(line, sizeof line, "\"inner\" = 0\n\"%s\" = 0\n", text);
		EXPECT_ANSWER(line);
		text[length] = (char)('a' + length % 26);
	}
}

Test(machine_span, the_oldest_abandoned_starts_make_way)
{
	start((struct ask){ .key = "id", .keys_max = 4 }, false);
	for (uint64_t id = 1; id <= 6; id++)
		begin(id, id);
	end(10, 2);
	end(10, 3);
	end(10, 6);
	EXPECT_ANSWER("3 = 7\n6 = 4\n");
	expect_unmatched(4, 1);
}

// Each span ends after the next has begun, so nesting is wrong from the first END on. The rules
// dispute that until the id has won.
Test(machine_span, spans_that_overlap_pair_by_their_id)
{
	enum { SPANS = 200 };

	start((struct ask){ 0 }, false);
	begin(100, 1001);
	for (uint64_t i = 1; i <= SPANS; i++) {
		begin(100 * (i + 1), 1001 + i);
		end(100 * i + 150, 1000 + i);
	}
	machine_end_interval(tested);
	cr_expect_eq(occurrences(" = 150\n", machine_answer(tested, 0)), SPANS);
	cr_expect_gt(machine_totals(tested, 0).outcomes[OUTCOME_DISPUTED], 0);
	cr_expect_lt(machine_totals(tested, 0).outcomes[OUTCOME_DISPUTED], SPANS);
	expect_unmatched(1, 0);
}

Test(machine_span, a_status_that_looks_like_an_id_does_not_undo_nesting)
{
	enum { ROUNDS = 50 };

	start((struct ask){ 0 }, false);
	for (uint64_t i = 0; i < ROUNDS; i++) {
		begin(100 * i + 1, i);
		begin(100 * i + 2, i + 1);
		end(100 * i + 3, 0);
		end(100 * i + 51, 0);
	}
	machine_end_interval(tested);
	cr_expect_eq(occurrences(" = 1\n", machine_answer(tested, 0)), ROUNDS);
	cr_expect_eq(occurrences(" = 50\n", machine_answer(tested, 0)), ROUNDS);
	expect_unmatched(0, 0);
}

// The inner function throws, so its END never fires.
Test(machine_span, the_stack_pointer_shows_which_start_was_abandoned)
{
	enum { ROUNDS = 100, OUTER_FRAME = 0x8000, INNER_FRAME = 0x7f00 };

	start((struct ask){ 0 }, false);
	for (uint64_t i = 0; i < ROUNDS; i++) {
		tested->hit.registers[MACHINE_SP] = OUTER_FRAME;
		begin(100 * i + 1, 1);
		tested->hit.registers[MACHINE_SP] = INNER_FRAME;
		begin(100 * i + 2, 2);
		tested->hit.registers[MACHINE_SP] = OUTER_FRAME;
		end(100 * i + 51, 0);
	}
	machine_end_interval(tested);
	cr_expect_eq(occurrences("1 = 50\n", machine_answer(tested, 0)), ROUNDS);
	expect_unmatched(ROUNDS, 0);
}

// With these seeds, hashes that differ in little are neighbours.
Test(machine_span, no_seed_makes_a_status_look_like_an_id)
{
	for (uint64_t seed = 1; seed < 20; seed += 2) {
		machine_stop();
		tested = MACHINE({ .kind = QUESTION_LATENCY, .seed = seed });
		begin_site = machine_site(tested, "begin", "long kind");
		end_site = machine_site(tested, "end", "long size, long status, long flags");
		for (uint64_t first = 0; first < 300; first += 3) {
			for (uint64_t span = first; span < first + 3; span++)
				FIRE(tested, begin_site, span % 4);
			for (uint64_t span = first; span < first + 3; span++)
				FIRE(tested, end_site, 1000 + span, 0, 0);
		}
		machine_end_interval(tested);
		expect_unmatched(0, 0);
	}
}
