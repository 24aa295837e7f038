#include "output/timestamps.h"

#include "common/procfs.h"

#include <inttypes.h>
#include <stdio.h>

enum {
	READING_NS_MAX = 20000, // a slower reading of the two clocks was interrupted
	STEP_NS_MIN = 5 * READING_NS_MAX,
	ELAPSED_DIGITS = 6, // of seconds, so that the column keeps its width for eleven days
};

// BPF reads the clock of the initial time namespace.
static int64_t read_namespace_offset(void)
{
	char *offsets = read_process_file(getpid(), "timens_offsets", NULL),
	     *at = offsets ? strstr(offsets, "monotonic") : NULL;
	int64_t offset = 0;

	if (at) {
		offset = strtoll(at + strlen("monotonic"), &at, 10) * (int64_t)NS_PER_S;
		offset += strtoll(at, NULL, 10);
	}
	free(offsets);
	return offset;
}

void timestamps_init(struct timestamps *timestamps, enum time_style style)
{
	*timestamps =
		(struct timestamps){ .style = style, .namespace_ns = read_namespace_offset() };
	if (style == TIME_WALL)
		tzset();
	timestamps_check(timestamps);
}

void timestamps_init_replayed(struct timestamps *timestamps, enum time_style style,
			      const struct replayed_run *run)
{
	*timestamps = (struct timestamps){ .style = style,
					   .replayed_ns = run->now_ns,
					   .checked_ns = NEVER };
	tzset();
	vec_each(anchor, &run->anchors)
		vec_push(&timestamps->anchors, *anchor);
}

void timestamps_free(struct timestamps *timestamps)
{
	vec_free(&timestamps->anchors);
}

static uint64_t offset_of(const struct anchor *anchor)
{
	return anchor->unix_ns - anchor->time_ns;
}

void timestamps_take_reading(struct timestamps *timestamps, struct anchor reading)
{
	size_t count = timestamps->anchors.count;
	uint64_t offset = offset_of(&reading), since = timestamps->checked_ns + 1;

	if (!count)
		vec_push(&timestamps->anchors, reading);
	else if (llabs((int64_t)(offset - offset_of(&timestamps->anchors.items[count - 1]))) >=
		 STEP_NS_MIN)
		vec_push(&timestamps->anchors, (struct anchor){ since, since + offset });
	timestamps->checked_ns = reading.time_ns;
}

uint64_t timestamps_check(struct timestamps *timestamps)
{
	enum { ATTEMPTS = 8 };
	uint64_t shortest = NEVER;
	struct anchor reading = { 0 };

	if (timestamps->replayed_ns)
		return *timestamps->replayed_ns;
	for (int i = 0; i < ATTEMPTS && shortest > READING_NS_MAX; i++) {
		uint64_t before = clock_now_ns(), unix_ns = clock_read_ns(CLOCK_REALTIME),
			 spent = clock_now_ns() - before;

		if (spent < shortest)
			reading = (struct anchor){ before + spent / 2 - timestamps->namespace_ns,
						   unix_ns };
		shortest = MIN(shortest, spent);
	}
	timestamps_take_reading(timestamps, reading);
	return reading.time_ns;
}

uint64_t timestamps_unix_ns(const struct timestamps *timestamps, uint64_t time_ns)
{
	const struct anchor *first = timestamps->anchors.items,
			    *anchor = first + timestamps->anchors.count - 1;

	while (anchor > first && anchor->time_ns > time_ns)
		anchor--;
	return time_ns + offset_of(anchor);
}

static uint64_t shown_ns(const struct timestamps *timestamps, uint64_t time_ns)
{
	if (timestamps->style == TIME_MONOTONIC)
		return time_ns;
	if (timestamps->style == TIME_ELAPSED)
		return time_ns - MIN(timestamps->anchors.items->time_ns, time_ns);
	return timestamps_unix_ns(timestamps, time_ns);
}

// RFC 3339 in the local time zone, whose offset tells the two passes of a repeated hour apart.
static void format_wall_second(struct timestamps *timestamps, time_t second)
{
	struct tm local = { 0 };
	long minutes;

	localtime_r(&second, &local);
	minutes = labs(local.tm_gmtoff) / 60;
	timestamps->before_length =
		strftime(timestamps->before, sizeof timestamps->before, "%FT%T.", &local);
	timestamps->after_length =
		snprintf(timestamps->after, sizeof timestamps->after, "%c%02ld:%02ld",
			 local.tm_gmtoff < 0 ? '-' : '+', minutes / 60, minutes % 60);
}

__attribute__((noinline)) static void format_second(struct timestamps *timestamps, uint64_t second)
{
	int digits;

	timestamps->second_ns = second * NS_PER_S;
	if (timestamps->style == TIME_WALL) {
		format_wall_second(timestamps, (time_t)second);
		return;
	}
	digits =
		snprintf(timestamps->before, sizeof timestamps->before, "%" PRIu64 ".", second) - 1;
	timestamps->before_length = digits + 1;
	memset(timestamps->after, ' ', sizeof timestamps->after);
	timestamps->after_length =
		timestamps->style == TIME_ELAPSED ? MAX(ELAPSED_DIGITS - digits, 0) : 0;
}

// The seconds and their fraction, with or without the point between them.
static inline char *put_digits(char *out, struct timestamps *timestamps, uint64_t shown,
			       bool has_point)
{
	if (shown - timestamps->second_ns >= NS_PER_S || !timestamps->before_length)
		format_second(timestamps, shown / NS_PER_S);
	memcpy(out, timestamps->before, sizeof timestamps->before);
	return text_fraction(out + timestamps->before_length - !has_point,
			     shown - timestamps->second_ns);
}

char *timestamps_text(char *out, struct timestamps *timestamps, uint64_t time_ns)
{
	out = put_digits(out, timestamps, shown_ns(timestamps, time_ns), true);
	memcpy(out, timestamps->after, sizeof timestamps->after);
	return out + timestamps->after_length;
}

char *timestamps_json(char *out, struct timestamps *timestamps, uint64_t time_ns)
{
	if (timestamps->style == TIME_MONOTONIC && time_ns >= NS_PER_S)
		return put_digits(out, timestamps, time_ns, false);
	out = text_u64(out, time_ns);
	if (timestamps->style == TIME_MONOTONIC)
		return out;
	if (timestamps->style == TIME_ELAPSED)
		return text_u64(text_literal(out, ",\"elapsed_ns\":"),
				shown_ns(timestamps, time_ns));
	out = timestamps_text(text_literal(out, ",\"time\":\""), timestamps, time_ns);
	return text_literal(out, "\"");
}

void timestamps_write_anchors(struct sink *sink, const struct timestamps *timestamps)
{
	for (size_t i = 0; i < timestamps->anchors.count; i++) {
		const struct anchor *anchor = &timestamps->anchors.items[i];

		sink_text(sink, i == 0 ? ",\"anchor\":" : i == 1 ? ",\"clock_steps\":[" : ",");
		sink_printf(sink, "{\"time_ns\":%" PRIu64 ",\"unix_ns\":%" PRIu64 "}",
			    anchor->time_ns, anchor->unix_ns);
	}
	sink_text(sink, timestamps->anchors.count > 1 ? "]" : "");
}
