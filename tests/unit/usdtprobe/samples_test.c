#include "page/samples.h"
#include "page/timeline.h"

#include <criterion/criterion.h>
#include <string.h>

static struct datum number(int64_t value)
{
	return (struct datum){ .kind = FIELD_INTEGER, .is_signed = true, .number = value };
}

static struct datum text(const char *value)
{
	return (struct datum){ .kind = FIELD_STRING, .bytes = value, .length = strlen(value) };
}

// Only the second half of the requests can fail.
static void expect_keys(size_t span_count, const char *first, const char *second)
{
	struct field starts[] = { { .name = "id" },
				  { .name = "path_len" },
				  { .name = "path" },
				  { .name = "version" },
				  { .name = "a label" } };
	struct field ends[] = { { .name = "status" }, { .name = "error" } };
	struct schema start = { .fields = { .items = starts, .count = LENGTH(starts) } },
		      end = { .fields = { .items = ends, .count = LENGTH(ends) } };
	struct hit hit = { .schema = &start, .end_schema = &end };
	struct samples samples = { 0 };
	text_list keys = { 0 };

	for (size_t i = 0; i < span_count; i++) {
		bool fails = i > span_count / 2 && i % 5 == 0;

		hit.data[0] = number((int64_t)i);
		hit.data[2] = text(i % 2 ? "/" : "/orders");
		hit.data[1] = number(hit.data[2].length);
		hit.data[3] = text("1.1");
		hit.data[4] = text(i % 3 ? "a" : "b");
		hit.end_data[0] = number(-fails);
		hit.end_data[1] = number(fails ? 110 : 0);
		samples_offer(&samples, &hit);
	}
	samples_choose_keys(&samples, &keys);
	cr_assert(keys.count == (second ? 2 : 1));
	cr_expect(!strcmp(keys.items[0], first) && (!second || !strcmp(keys.items[1], second)));
	vec_each(key, &keys)
		free(*key);
	vec_free(&keys);
	samples_free(&samples);
}

Test(samples, keys_are_texts_and_codes_that_split_the_spans)
{
	expect_keys(100, "path", "end.status");
}

Test(samples, late_spans_count_as_much_as_early_ones)
{
	expect_keys(100000, "path", "end.status");
}

Test(samples, the_ids_of_a_few_spans_are_no_codes)
{
	expect_keys(4, "path", NULL);
}

Test(timeline, any_length_has_round_columns_that_cover_it)
{
	for (int bits = 0; bits <= 64; bits++) {
		uint64_t length_ns = bits ? UINT64_MAX >> (64 - bits) : 0;
		struct timeline timeline = timeline_make(0, length_ns);
		uint64_t digit = timeline.step_ns;

		while (digit % 10 == 0)
			digit /= 10;
		cr_expect(digit == 1 || digit == 2 || digit == 5);
		cr_expect(timeline.column_count <= TIMELINE_COLUMNS_MAX);
		cr_expect(length_ns / timeline.step_ns == timeline.column_count - 1);
		cr_expect(timeline_column(&timeline, UINT64_MAX) == timeline.column_count - 1);
	}
}
