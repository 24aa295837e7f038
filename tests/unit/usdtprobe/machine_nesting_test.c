// Self time, depth and parts, on the real step machine.
#include "span_fixture.h"

#include <string.h>

TestSuite(nesting, .fini = spans_stop);

Test(nesting, recursion_does_not_inflate_self_time)
{
	LATENCY(.spans = "f");
	at(0, "f-entry");
	at(10, "f-entry");
	at(20, "f-entry");
	at(25, "f-return");
	at(40, "f-return");
	at(50, "f-entry");
	at(60, "f-return");
	at(100, "f-return");
	// Less what is nested, the sum is the 100 of the outermost call.
	EXPECT_ANSWER(": 4 sum=145 5..100 nested=45\n");
	expect_totals(8, 0, 0);
}

Test(nesting, spans_of_several_names_nest_in_each_other)
{
	LATENCY(.spans = "a,b*", .fields = "span");
	at(0, "a__start");
	at(10, "b1__begin");
	at(12, "b2__enter");
	at(17, "b2__exit");
	at(30, "b1__end");
	at(100, "a__done");
	EXPECT_ANSWER(
		"\"a\": 1 sum=100 100..100 nested=20\n\"b1\": 1 sum=20 20..20 nested=5\n\"b2\": 1 sum=5 5..5\n");
}

Test(nesting, a_filtered_span_is_not_there)
{
	LATENCY(.spans = "f", .filter = "n != 2", .fields = "n");
	fire(0, "f-start", 1, "");
	fire(10, "f-start", 2, "");
	fire(20, "f-start", 3, "");
	fire(25, "f-done", 3, "");
	fire(50, "f-done", 2, "");
	fire(100, "f-done", 1, "");
	EXPECT_ANSWER("1: 1 sum=100 100..100 nested=5\n3: 1 sum=5 5..5\n");
}

Test(nesting, threads_do_not_nest_in_each_other)
{
	LATENCY(.spans = "a,b", .fields = "span");
	at(0, "a-start");
	tested->hit.tid++;
	at(10, "b-start");
	at(30, "b-done");
	tested->hit.tid--;
	at(100, "a-done");
	EXPECT_ANSWER("\"a\": 1 sum=100 100..100\n\"b\": 1 sum=20 20..20\n");
}

Test(nesting, depth_recovers_from_a_start_that_never_ends)
{
	LATENCY(.spans = "a,b,c", .fields = "span", .is_flow = true);
	at(0, "a-start");
	at(1, "b-start");
	at(2, "c-start");
	at(3, "c-done");
	at(10, "a-done");
	at(20, "c-start");
	at(22, "c-done");
	EXPECT_ANSWER("\"c\" = 1 depth=2\n\"a\" = 10 nested=1\n\"c\" = 2\n");
}

Test(nesting, parts_have_their_time_and_count)
{
	LATENCY(.spans = "q", .breakdown = "lock,io-*");
	at(0, "lock-start"); // outside of any span
	at(5, "lock-done");
	at(10, "q-start");
	at(20, "lock-start");
	at(25, "lock-start"); // within itself
	at(26, "lock-done");
	at(40, "lock-done");
	at(50, "io-read-start");
	at(53, "io-read-done");
	at(60, "io-write-start");
	at(64, "io-write-done");
	at(110, "q-done");
	EXPECT_ANSWER(": 1 sum=100 100..100 part0=20 count0=2 part1=7 count1=2\n");
	expect_totals(2, 0, 0);
}

Test(nesting, a_part_that_never_ends_spoils_no_later_span)
{
	LATENCY(.spans = "q", .breakdown = "lock", .fields = "n", .has_over = true);
	fire(0, "q-start", 1, "");
	at(10, "lock-start");
	fire(30, "q-done", 1, "");
	fire(100, "q-start", 2, ""); // and this one never ends either
	at(110, "lock-start");
	fire(200, "q-start", 3, "");
	at(210, "lock-start");
	at(215, "lock-done");
	fire(250, "q-done", 3, "");
	EXPECT_ANSWER("1 = 30 part0=20 count0=1\n3 = 50 depth=1 part0=5 count0=1\n");
}

Test(nesting, a_part_around_a_span_counts_only_for_the_span_around_that)
{
	LATENCY(.spans = "f", .breakdown = "gc", .fields = "n");
	fire(0, "f-start", 1, "");
	at(10, "gc-start");
	fire(20, "f-start", 2, "");
	fire(30, "f-done", 2, "");
	at(50, "gc-done");
	fire(100, "f-done", 1, "");
	EXPECT_ANSWER("1: 1 sum=100 100..100 nested=10 part0=40 count0=1\n2: 1 sum=10 10..10\n");
}

Test(nesting, time_off_the_cpu_never_exceeds_the_duration)
{
	LATENCY(.spans = "q", .breakdown = "cpu", .has_over = true, .fields = "n");
	tested->hit.off_cpu = (struct off_cpu){ 1000, 2000 };
	at(0, "q-start");
	tested->hit.off_cpu = (struct off_cpu){ 1010, 2070 };
	at(100, "q-done");
	at(200, "q-start");
	tested->hit.off_cpu = (struct off_cpu){ 1510, 2130 };
	at(300, "q-done");
	EXPECT_ANSWER("1 = 100 runnable=10 sleeping=70\n1 = 100 runnable=40 sleeping=60\n");
}

Test(nesting, flow_gives_up_a_root_that_an_exception_has_left)
{
	LATENCY(.spans = "q", .fields = "n", .is_flow = true);
	tested->hit.registers[MACHINE_SP] = 9000;
	for (int id = 1; id <= 5; id++) {
		fire(id * 600000000ULL, "q-start", id, "");
		if (id != 2)
			fire(id * 600000000ULL + 7, "q-done", id, "");
	}
	EXPECT_ANSWER("1 = 7\n3 = 7 depth=1\n4 = 7\n5 = 7\n");
}

Test(nesting, depth_recovers_from_spans_that_overlap)
{
	LATENCY(.spans = "a,b,c", .fields = "span", .is_flow = true);
	at(0, "a-start");
	at(1, "b-start");
	at(2, "a-done");
	at(4, "b-done");
	at(5, "c-start");
	at(9, "c-done");
	EXPECT_ANSWER("\"a\" = 2\n\"b\" = 3\n\"c\" = 4\n");
}

Test(nesting, an_entry_that_is_kept_holds_no_span)
{
	enum { ROUNDS = 600 };

	LATENCY(.spans = "q", .during = "r");
	for (int i = 0; i < ROUNDS; i++) {
		at(0, "r-start");
		at(0, "q-start");
		at(1, "q-done");
		at(1, "q-done");
		at(1, "r-done");
		at(2, "q-start");
		at(9, "q-done");
	}
	machine_end_interval(tested);
	cr_expect_eq(occurrences("600 sum=600 1..1", machine_answer(tested, 0)), 1, "%s",
		     machine_answer(tested, 0));
	expect_totals(5 * ROUNDS, 0, ROUNDS);
}

Test(nesting, several_sums_keep_their_signs)
{
	ASK(.kind = QUESTION_COUNT, .fields = "text", .value = "n", .more_sums = "-n, (u64)n >> 1");
	fire(0, "hit", 10, "a");
	fire(0, "hit", -4, "a");
	EXPECT_ANSWER("\"a\": 2 sum=6 sum1=-6 sum2=9223372036854775811\n");
}

// So many keys overflow the front rows, and a hit then has rows of both kinds.
Test(nesting, many_keys_lose_no_extra)
{
	enum { KEYS = 6000 };

	ASK(.kind = QUESTION_COUNT, .fields = "n", .value = "1", .more_sums = "n % 2 ? 2 : -2, 3",
	    .keys_max = KEYS);
	for (int i = 0; i < 2 * KEYS; i++) {
		fire(0, "hit", i % KEYS, NULL);
		machine_drain(tested);
	}
	machine_end_interval(tested);
	cr_expect_eq(occurrences(": 2 sum=2 sum1=4 sum2=6\n", machine_answer(tested, 0)), KEYS / 2);
	cr_expect_eq(occurrences(": 2 sum=2 sum1=-4 sum2=6\n", machine_answer(tested, 0)),
		     KEYS / 2);
}

Test(nesting, impossible_requests_are_refused)
{
	static const struct {
		struct ask ask;
		const char *reason;
	} cases[] = {
		{ { .kind = QUESTION_COUNT, .fields = "end.n" },
		  "only latency and flow have an END" },
		{ { .kind = QUESTION_COUNT, .fields = "outer.n" }, "--during" },
		{ { .kind = QUESTION_LATENCY, .key = "end.n" }, "each from its own arguments" },
		{ { .kind = QUESTION_LATENCY, .spans = "a,,b" }, "name is missing" },
		{ { .kind = QUESTION_LATENCY, .spans = "a", .breakdown = "b..b" },
		  "would fill every span" },
		{ { .kind = QUESTION_LATENCY, .spans = "a", .breakdown = "b,c,d,e,f,g,h,i,j" },
		  "up to 8" },
		{ { .kind = QUESTION_COUNT, .during = "a,b" }, "takes one span" },
		{ { .kind = QUESTION_LATENCY, .spans = "syscall:" }, "no system call" },
	};

	for (size_t i = 0; i < LENGTH(cases); i++) {
		struct diag_message why;

		cr_expect_null(diag_captured(&why, machine_new(&cases[i].ask, 1)));
		cr_expect(strstr(why.text, cases[i].reason), "%s", why.text);
	}
}
