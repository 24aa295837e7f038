// Self time, parts, contexts, both ends and single spans, on the real step machine.
#include "machine_fixture.h"

#include <criterion/criterion.h>
#include <string.h>

enum { SITES_MAX = 16 };

static struct {
	const char *name;
	int site;
} sites[SITES_MAX];

static void stop(void)
{
	machine_stop();
	memset(sites, 0, sizeof sites);
}

TestSuite(nesting, .fini = stop);

#define ASK(...)                                               \
	do {                                                   \
		stop();                                        \
		tested = MACHINE((struct ask){ __VA_ARGS__ }); \
		cr_assert_not_null(tested);                    \
		tested->shows_extras = true;                   \
	} while (0)
#define LATENCY(...) ASK(.kind = QUESTION_LATENCY, __VA_ARGS__)

// Fires a probe that has a number and a text, so many nanoseconds into the run.
static void fire(uint64_t time_ns, const char *name, int64_t number, const char *text)
{
	size_t i = 0;

	while (sites[i].name && strcmp(sites[i].name, name) != 0)
		i++;
	if (!sites[i].name) {
		sites[i].name = name;
		sites[i].site = machine_site(tested, name, "long n, char *text");
	}
	tested->hit.time_ns = 1000 + time_ns;
	FIRE(tested, sites[i].site, number, text ? machine_string(tested, text) : 0);
}

static void at(uint64_t time_ns, const char *name)
{
	fire(time_ns, name, 1, "");
}

static void expect_totals(uint64_t hits, uint64_t unmatched_starts, uint64_t unmatched_ends)
{
	struct totals totals = machine_totals(tested, 0);

	cr_expect_eq(totals.hits, hits);
	cr_expect_eq(totals.unmatched_starts, unmatched_starts);
	cr_expect_eq(totals.unmatched_ends, unmatched_ends);
	cr_expect_eq(totals_lost(&totals), 0);
}

static char *long_text(char letter, size_t length)
{
	static char text[2000];

	memset(text, letter, length);
	text[length] = '\0';
	return text;
}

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

Test(nesting, keys_take_values_from_both_ends)
{
	LATENCY(.spans = "q",
		.fields = "text, end.text, end.n - n, duration > 50 ? \"slow\" : \"fast\"");
	for (int i = 0; i < 3; i++) {
		fire(1000UL * i, "q-start", 5, "get");
		fire(1000UL * i + (i ? 10 : 90), "q-done", 12, "ok");
	}
	fire(5000, "q-start", 5, "get");
	fire(5001, "q-done", 4, "failed");
	EXPECT_ANSWER(
		"\"get\" \"ok\" 7 \"slow\": 1 sum=90 90..90\n\"get\" \"ok\" 7 \"fast\": 2 sum=20 10..10\n"
		"\"get\" \"failed\" -1 \"fast\": 1 sum=1 1..1\n");
}

Test(nesting, an_end_that_is_filtered_still_closes_its_span)
{
	LATENCY(.spans = "q", .filter = "n > 0 && end.n < 0 && duration >= 10",
		.fields = "n, end.n", .has_over = true);
	fire(0, "q-start", 1, "");
	fire(50, "q-done", 0, "");
	fire(100, "q-start", 2, "");
	fire(101, "q-done", -1, "");
	fire(200, "q-start", 3, "");
	fire(220, "q-done", -1, "");
	EXPECT_ANSWER("3 -1 = 20\n");
	expect_totals(6, 0, 0);
}

Test(nesting, both_ends_work_across_threads_and_with_long_texts)
{
	char *expected;

	LATENCY(.spans = "q", .key = "n", .fields = "end.text, text", .has_over = true);
	fire(0, "q-start", 7, long_text('a', 1500));
	tested->hit.tid++;
	fire(30, "q-done", 7, "ok");
	expected = xasprintf("\"ok\" \"%s\" = 30\n", long_text('a', 1500));
	EXPECT_ANSWER(expected);
	free(expected);
}

Test(nesting, a_hit_has_the_arguments_of_the_innermost_span_around_it)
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

Test(nesting, a_long_context_serves_many_hits_and_keeps_keys_apart)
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

Test(nesting, a_context_ends_with_those_that_an_exception_has_left_in_it)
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

Test(nesting, a_context_that_an_exception_has_left_ends_at_the_next_start)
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

Test(nesting, contexts_that_have_nested_in_one_frame_are_never_given_up)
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

Test(nesting, a_new_thread_inherits_nothing_with_a_tid)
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

Test(nesting, a_span_has_a_context_too)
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

Test(nesting, one_probe_twice_gives_the_time_between_its_hits)
{
	LATENCY(.spans = "tick..tick", .fields = "n, end.n", .has_over = true);
	fire(0, "tick", 1, "");
	fire(10, "tick", 2, "");
	fire(35, "tick", 3, "");
	EXPECT_ANSWER("1 2 = 10\n2 3 = 25\n");
	expect_totals(3, 1, 1);
}

#define STATEMENTS \
	"provider test {\n#pragma usdtprobe span statement status status inner executed\n};"

Test(nesting, a_span_with_an_inner_probe_counts_once_from_its_first_start)
{
	LATENCY(.spans = "statement", .providers = STATEMENTS, .fields = "text",
		.breakdown = "lock");
	fire(0, "status", 1, "parse");
	at(1, "lock-start");
	at(4, "lock-done");
	fire(10, "status", 1, "bind");
	fire(20, "status", 1, "first");
	at(30, "executed");
	at(31, "executed");
	fire(100, "status", 1, "second");
	at(110, "executed");
	fire(150, "status", 0, NULL);
	fire(200, "status", 1, "failed");
	fire(210, "status", 0, NULL);
	fire(300, "status", 1, "second");
	at(301, "executed");
	fire(302, "status", 0, NULL);
	EXPECT_ANSWER(
		"\"first\": 1 sum=100 100..100 part0=3 count0=1\n\"second\": 2 sum=52 2..50\n");
	expect_totals(13, 1, 0);
}

Test(nesting, a_single_context_ends_at_its_cancel_probe_or_next_start)
{
	ASK(.kind = QUESTION_TRACE, .during = "q", .fields = "outer.n",
	    .providers = "provider test {\n#pragma usdtprobe span q open close cancel idle\n};");
	fire(0, "open", 1, "");
	fire(0, "open", 2, "");
	at(0, "hit");
	at(0, "close");
	at(0, "hit");
	fire(0, "open", 3, "");
	at(0, "hit");
	at(0, "idle");
	at(0, "hit");
	EXPECT_ANSWER("2\n3\n");
}

Test(nesting, a_glob_follows_a_declaration_that_corrects_a_stem)
{
	LATENCY(.spans = "lock*", .fields = "span",
		.providers =
			"provider test {\n#pragma usdtprobe span lock lock__enter lock__entered\n"
			"#pragma usdtprobe span locked lock__entered lock__exit\n};");
	at(0, "lock__enter");
	at(10, "lock__entered");
	at(20, "lock__io__start");
	at(23, "lock__io__done");
	EXPECT_ANSWER("\"lock\": 1 sum=10 10..10\n\"lock-io\": 1 sum=3 3..3\n");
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
