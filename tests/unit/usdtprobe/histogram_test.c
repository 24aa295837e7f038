#include "bpf/record.h"
#include "output/histogram.h"
#include "output/slowest.h"

#include <criterion/criterion.h>

enum { SAMPLES = 5000 };

static int ascending(const void *left, const void *right)
{
	int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;

	return (a > b) - (a < b);
}

static void fill(int64_t *values, unsigned short *seed)
{
	for (int i = 0; i < SAMPLES; i++)
		values[i] = (int64_t)((uint64_t)jrand48(seed) << 32 ^ (uint64_t)nrand48(seed)) >>
			    nrand48(seed) % 64;
}

static int index_of(wide_int value)
{
	return value < 0 ? -bucket_of(-value) : bucket_of(value);
}

Test(histogram, each_value_lies_in_its_group_at_any_coarseness)
{
	int64_t values[SAMPLES];

	fill(values, (unsigned short[]){ 4, 5, 6 });
	for (int i = 0; i < SAMPLES; i++) {
		wide_int value = i == 0	  ? (wide_int)UINT64_MAX
				 : i == 1 ? INT64_MIN
					  : values[i],
			 low, high;

		histogram_group_range(histogram_group(index_of(value), i % (BUCKET_BITS + 1)),
				      i % (BUCKET_BITS + 1), &low, &high);
		cr_assert(low <= value && value <= high, "%lld", (long long)value);
	}
}

Test(histogram, every_percentile_is_within_two_percent)
{
	histogram buckets = { 0 };
	int64_t values[SAMPLES];

	fill(values, (unsigned short[]){ 7, 8, 9 });
	for (int i = 0; i < SAMPLES; i++)
		histogram_add(&buckets,
			      &(struct bucket){ values[i], values[i], 1, index_of(values[i]) });
	qsort(values, SAMPLES, sizeof *values, ascending);
	for (unsigned percent = 1; percent <= 100; percent++) {
		wide_int exact = values[SAMPLES * percent / 100 - 1];
		wide_int error = histogram_percentile(&buckets, SAMPLES, percent) - exact;

		cr_assert(MAX(error, -error) * 50 <= MAX(exact, -exact), "p%u", percent);
	}
	vec_free(&buckets);
}

Test(slowest, keeps_the_largest_in_order)
{
	struct slowest slowest = { .most = 37 };
	struct record record = { 0 };
	int64_t values[SAMPLES];

	fill(values, (unsigned short[]){ 1, 1, 2 });
	for (int i = 0; i < SAMPLES; i++) {
		values[i] &= INT32_MAX;
		slowest_offer(&slowest, &(struct hit){ .bytes = &record, .value = values[i] },
			      sizeof record);
	}
	slowest_sort(&slowest);
	qsort(values, SAMPLES, sizeof *values, ascending);
	cr_assert_eq(slowest.spans.count, slowest.most);
	for (size_t i = 0; i < slowest.most; i++)
		cr_assert_eq(slowest.spans.items[i].duration_ns, (uint64_t)values[SAMPLES - 1 - i]);
	slowest_clear(&slowest);
}
