// --during, on the real step machine.
#include "span_fixture.h"

TestSuite(context, .fini = spans_stop);

Test(context, a_hit_has_the_arguments_of_the_innermost_span_around_it)
{
	ASK(.kind = QUESTION_TRACE, .during = "q", .fields = "n, outer.text, n + outer.n");
	fire(0, "hit", 1, "");
	fire(1, "q-start", 100, "first");
	fire(2, "hit", 2, "");
	fire(3, "q-start", 200, "second");
	fire(4, "hit", 3, "");
	at(5, "q-done");
	fire(6, "hit", 4, "");
	tested->hit.tid++;
	fire(7, "hit", 5, "");
	tested->hit.tid--;
	at(8, "q-done");
	fire(9, "hit", 6, "");
	EXPECT_ANSWER("2 \"first\" 102\n3 \"second\" 203\n4 \"first\" 104\n");
	expect_totals(6, 0, 0);
}

Test(context, a_long_context_serves_many_hits_and_keeps_keys_apart)
{
	ASK(.kind = QUESTION_COUNT, .during = "q", .fields = "outer.text", .filter = "outer.n");
	for (int i = 0; i < 3; i++) {
		fire(0, "q-start", i, long_text((char)('a' + i), 1000));
		for (int j = 0; j < 2 + i; j++)
			at(1, "hit");
		at(2, "q-done");
	}
	machine_end_interval(tested);
	cr_expect_eq(occurrences("\n", machine_answer(tested, 0)), 2);
	cr_expect_eq(occurrences("c\": 4\n", machine_answer(tested, 0)), 1);
	cr_expect_eq(occurrences("b\": 3\n", machine_answer(tested, 0)), 1);
	cr_expect_eq(occurrences("b", machine_answer(tested, 0)), 1000);
}

Test(context, a_context_ends_with_those_that_an_exception_has_left_in_it)
{
	ASK(.kind = QUESTION_TRACE, .during = "f", .fields = "outer.n");
	for (int depth = 1; depth <= 4; depth++) {
		tested->hit.registers[MACHINE_SP] = 9000 - 100 * depth;
		fire(0, "f-entry", depth, "");
	}
	tested->hit.registers[MACHINE_SP] = 9000 - 100 * 2;
	at(1, "f-return");
	at(2, "hit");
	EXPECT_ANSWER("1\n");
}

// All of its probes fire from one frame, as in a server's loop.
static void serve(uint64_t time_ns, int id, bool throws)
{
	fire(time_ns, "q-start", id, "");
	fire(time_ns + 1, "hit", id, "");
	if (!throws)
		at(time_ns + 2, "q-done");
}

Test(context, a_context_that_an_exception_has_left_ends_at_the_next_start)
{
	ASK(.kind = QUESTION_TRACE, .during = "q", .fields = "n, outer.n");
	tested->hit.registers[MACHINE_SP] = 9000;
	serve(0, 1, false);
	serve(10, 2, true);
	tested->hit.registers[MACHINE_SP] = 8000;
	serve(20, 3, true);
	tested->hit.registers[MACHINE_SP] = 9000;
	serve(30, 4, false);
	fire(40, "hit", 5, "");
	EXPECT_ANSWER("1 1\n2 2\n3 3\n4 4\n");
}

Test(context, contexts_that_have_nested_in_one_frame_are_never_given_up)
{
	ASK(.kind = QUESTION_TRACE, .during = "q", .fields = "n, outer.n");
	tested->hit.registers[MACHINE_SP] = 9000;
	for (int round = 0; round < 2; round++) {
		fire(0, "q-start", 1, "");
		serve(1, 2, false);
		fire(4, "hit", 3, "");
		at(5, "q-done");
		serve(6, 4, false);
	}
	EXPECT_ANSWER("2 2\n3 1\n4 4\n2 2\n3 1\n4 4\n");
}

Test(context, a_new_thread_inherits_nothing_with_a_tid)
{
	ASK(.kind = QUESTION_TRACE, .during = "q", .fields = "n");
	serve(0, 1, true);
	tested->hit.thread_start++;
	fire(10, "hit", 2, "");
	EXPECT_ANSWER("1\n");
	LATENCY(.spans = "q,r", .fields = "span", .is_flow = true);
	at(0, "q-start");
	tested->hit.thread_start++;
	at(1, "q-done");
	at(2, "r-start");
	at(5, "r-done");
	EXPECT_ANSWER("\"r\" = 3\n");
	expect_totals(4, 1, 1);
}

Test(context, a_span_has_a_context_too)
{
	LATENCY(.spans = "io", .during = "q", .fields = "outer.text, text, end.n + outer.n");
	fire(0, "q-start", 100, "query");
	fire(10, "io-start", 0, "file");
	fire(15, "io-done", 8, "");
	at(20, "q-done");
	at(30, "io-start");
	at(35, "io-done");
	EXPECT_ANSWER("\"query\" \"file\" 108: 1 sum=5 5..5\n");
	expect_totals(4, 0, 0);
}
