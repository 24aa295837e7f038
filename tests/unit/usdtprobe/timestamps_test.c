#include "output/timestamps.h"

#include <criterion/criterion.h>
#include <inttypes.h>
#include <stdio.h>

// 2024-10-27T00:59:50Z, ten seconds before central Europe's clocks go back.
#define START_UNIX_NS (1729990790 * NS_PER_S)
#define START_NS (100 * NS_PER_S)

static struct timestamps timestamps;

static void start(enum time_style style, const char *zone)
{
	setenv("TZ", zone, true);
	tzset();
	timestamps = (struct timestamps){ .style = style };
	timestamps_take_reading(&timestamps, (struct anchor){ START_NS, START_UNIX_NS });
}

static void finish(void)
{
	timestamps_free(&timestamps);
}

TestSuite(timestamps, .fini = finish);

static const char *text_after(uint64_t ns)
{
	static char text[TIMESTAMP_MAX];

	*timestamps_text(text, &timestamps, START_NS + ns) = '\0';
	return text;
}

static void read_clocks(uint64_t monotonic_s, int64_t wall_s, uint64_t noise_ns)
{
	timestamps_take_reading(&timestamps,
				(struct anchor){ START_NS + monotonic_s * NS_PER_S,
						 START_UNIX_NS + wall_s * NS_PER_S + noise_ns });
}

Test(timestamps, the_offset_follows_the_end_of_summer_time)
{
	start(TIME_WALL, "CET-1CEST,M3.5.0,M10.5.0/3");
	cr_expect_str_eq(text_after(10 * NS_PER_S - 1), "2024-10-27T02:59:59.999999999+02:00");
	cr_expect_str_eq(text_after(10 * NS_PER_S), "2024-10-27T02:00:00.000000000+01:00");
	cr_expect_str_eq(text_after(5), "2024-10-27T02:59:50.000000005+02:00");
}

Test(timestamps, a_step_of_the_wall_clock_moves_only_later_hits)
{
	struct sink json;

	start(TIME_WALL, "UTC0");
	read_clocks(2, 2, 3000);
	read_clocks(4, 4 - 60, 0);
	cr_expect_str_eq(text_after(3 * NS_PER_S), "2024-10-27T00:58:53.000000000+00:00");
	cr_expect_str_eq(text_after(2 * NS_PER_S), "2024-10-27T00:59:52.000000000+00:00");

	sink_open_memory(&json);
	timestamps_write_anchors(&json, &timestamps);
	sink_bytes(&json, "", 1);
	cr_expect_str_eq(
		json.start,
		",\"anchor\":{\"time_ns\":100000000000,\"unix_ns\":1729990790000000000},"
		"\"clock_steps\":[{\"time_ns\":102000000001,\"unix_ns\":1729990732000000001}]");
	sink_close(&json);
}

Test(timestamps, elapsed_time_keeps_its_width_and_ignores_steps)
{
	start(TIME_ELAPSED, "UTC0");
	read_clocks(1, 3600, 0);
	cr_expect_str_eq(text_after(7), "0.000000007     ");
	cr_expect_str_eq(text_after(86400 * NS_PER_S), "86400.000000000 ");
}

Test(timestamps, json_has_the_very_number_of_the_record)
{
	static const uint64_t times[] = {
		0, 7, NS_PER_S - 1, NS_PER_S, NS_PER_S + 7, 10 * NS_PER_S, 5, UINT64_MAX
	};
	char text[TIMESTAMP_MAX], wanted[TEXT_NUMBER_MAX];

	start(TIME_MONOTONIC, "UTC0");
	for (size_t i = 0; i < LENGTH(times); i++) {
		*timestamps_json(text, &timestamps, times[i]) = '\0';
		snprintf(wanted, sizeof wanted, "%" PRIu64, times[i]);
		cr_expect_str_eq(text, wanted);
	}
}
