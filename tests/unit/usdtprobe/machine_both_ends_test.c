// Spans whose keys and filters read both ends, on the real step machine.
#include "span_fixture.h"

TestSuite(both_ends, .fini = spans_stop);

Test(both_ends, keys_take_values_from_both_ends)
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

Test(both_ends, an_end_that_is_filtered_still_closes_its_span)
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

Test(both_ends, both_ends_work_across_threads_and_with_long_texts)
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
