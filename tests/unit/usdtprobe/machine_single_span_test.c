// Spans of which a thread has one at a time, on the real step machine.
#include "span_fixture.h"

TestSuite(single_span, .fini = spans_stop);

Test(single_span, one_probe_twice_gives_the_time_between_its_hits)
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

Test(single_span, a_span_with_an_inner_probe_counts_once_from_its_first_start)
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

Test(single_span, a_single_context_ends_at_its_cancel_probe_or_next_start)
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

Test(single_span, a_glob_follows_a_declaration_that_corrects_a_stem)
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
