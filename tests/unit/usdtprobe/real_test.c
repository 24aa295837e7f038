// Floating-point expressions on the step machine, against what this CPU computes.
#include "machine_fixture.h"

#include <criterion/criterion.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

TestSuite(real, .fini = machine_stop);

enum { ROUNDS = 4000 };

struct operands {
	double a, b;
	float c, d;
	int64_t n;
};

#define OPERANDS "struct { double a, b; float c, d; s64 n; } *p"

static uint64_t next_random(uint64_t *state)
{
	*state ^= *state << 13;
	*state ^= *state >> 7;
	return *state ^= *state << 17;
}

// Exponents at the ends of the range and near each other, and fractions with long runs of one bit,
// are where rounding goes wrong.
static uint64_t random_bits(uint64_t *state, int fraction_bits, int exponent_bits)
{
	uint64_t most = (1ULL << exponent_bits) - 1, choice = next_random(state);
	uint64_t exponents[] = { 0,
				 choice >> 20 & 3,
				 most - (choice >> 20 & 3),
				 next_random(state) & most,
				 most / 2 + (choice >> 20 & 63),
				 most / 2 + (choice >> 20 & 1),
				 most / 2,
				 most / 2 - (choice >> 20 & 63) };
	uint64_t fractions[] = { 0, ~0ULL << (choice >> 30 & 63), next_random(state),
				 next_random(state) >> (choice >> 30 & 63) };

	return ((choice >> 63 << exponent_bits) | exponents[choice & 7]) << fraction_bits |
	       (fractions[choice >> 8 & 3] & ((1ULL << fraction_bits) - 1));
}

static struct operands random_operands(uint64_t *state)
{
	uint64_t wide[] = { random_bits(state, 52, 11), random_bits(state, 52, 11) };
	uint32_t narrow[] = { random_bits(state, 23, 8), random_bits(state, 23, 8) };
	struct operands operands = { .n = (int64_t)next_random(state) };

	operands.n >>= next_random(state) & 63;
	memcpy(&operands, wide, sizeof wide);
	memcpy((char *)&operands + sizeof wide, narrow, sizeof narrow);
	return operands;
}

static void put_bits(FILE *text, bool is_known, const void *value, size_t size)
{
	uint64_t bits = 0;

	memcpy(&bits, value, size);
	if (is_known)
		fprintf(text, "%" PRIu64 " ", bits);
	else
		fputs("? ", text);
}

#define PUT(is_known, value) put_bits(text, is_known, &(__typeof__(value)){ value }, sizeof(value))
#define PUT_ARITHMETIC(x, y)                                 \
	do {                                                 \
		bool is_finite = isfinite(x) && isfinite(y); \
		PUT(is_finite, (x) + (y));                   \
		PUT(is_finite, (x) - (y));                   \
		PUT(is_finite, (x) * (y));                   \
		PUT(is_finite && (y) != 0, (x) / (y));       \
	} while (0)

static void expect_agreement(const char *expressions,
			     void (*compute)(FILE *, const struct operands *))
{
	int site = START(OPERANDS, { .fields = expressions });
	uint64_t state = 0x2545f4914f6cdd1d;

	for (int i = 0; i < ROUNDS; i++) {
		struct operands p = random_operands(&state);
		char wanted[512];
		FILE *text = fmemopen(wanted, sizeof wanted, "w");

		compute(text, &p);
		fclose(text);
		wanted[strlen(wanted) - 1] = '\n';
		FIRE(tested, site, machine_put(tested, &p, sizeof p));
		machine_end_interval(tested);
		if (strcmp(machine_answer(tested, 0), wanted) != 0)
			cr_assert_fail("%a %a %a %a %" PRId64 " gave\n%sand not\n%s", p.a, p.b, p.c,
				       p.d, p.n, machine_answer(tested, 0), wanted);
	}
}

static void compute_arithmetic(FILE *text, const struct operands *p)
{
	PUT_ARITHMETIC(p->a, p->b);
	PUT_ARITHMETIC(p->c, p->d);
}

Test(real, arithmetic_is_exact_to_the_last_bit)
{
	expect_agreement(
		"p->a + p->b, p->a - p->b, p->a * p->b, p->a / p->b, p->c + p->d, p->c - p->d, p->c * p->d, p->c / p->d",
		compute_arithmetic);
}

static void compute_comparisons(FILE *text, const struct operands *p)
{
	fprintf(text, "%d %d %d %d %d %d %d %d %d %d %d ",
		p->a<p->b, p->a <= p->b, p->a == p->b, p->a != p->b, p->c> p->d, p->c >= p->a,
		p->a > (double)p->n, p->c > -1.1, p->a == 1, p->a == 0, p->a != 0 && p->c != 0);
}

Test(real, comparisons_follow_c)
{
	expect_agreement(
		"p->a < p->b, p->a <= p->b, p->a == p->b, p->a != p->b, p->c > p->d, p->c >= p->a, p->a > p->n, p->c > -1.1, p->a == 1, !p->a, p->a && p->c",
		compute_comparisons);
}

static void put_integer(FILE *text, double value, long double least, long double most)
{
	if (truncl(value) >= least && truncl(value) <= most)
		fprintf(text, "%.0Lf ", truncl(value) + 0);
	else
		fputs("? ", text);
}

static void compute_casts(FILE *text, const struct operands *p)
{
	PUT(true, isnan(p->a) ? copysignf(NAN, signbit(p->a) ? -1 : 1) : (float)p->a);
	PUT(true, isnan(p->c) ? copysign(NAN, signbit(p->c) ? -1 : 1) : (double)p->c);
	PUT(true, (double)p->n);
	PUT(true, (float)(uint64_t)p->n);
	PUT(true, -p->a);
	put_integer(text, p->a, INT64_MIN, INT64_MAX);
	put_integer(text, p->a, 0, UINT64_MAX);
	put_integer(text, p->c, INT32_MIN, INT32_MAX);
	put_integer(text, p->a * 1000, INT64_MIN, INT64_MAX);
}

Test(real, casts_round_as_in_c_and_are_unknown_out_of_range)
{
	expect_agreement(
		"(float)p->a, (double)p->c, (double)p->n, (float)(u64)p->n, -p->a, (long)p->a, (u64)p->a, (int)p->c, (long)(p->a * 1000)",
		compute_casts);
}
