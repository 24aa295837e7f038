#include "record/key.h"

#include <criterion/criterion.h>
#include <math.h>
#include <string.h>

static const struct schema one_field = { .fields.count = 1 };

static struct datum integer(int64_t number, bool is_signed)
{
	return (struct datum){ .kind = FIELD_INTEGER, .is_signed = is_signed, .number = number };
}

static struct datum real(double number)
{
	struct datum datum = { .kind = FIELD_DOUBLE };

	memcpy(&datum.number, &number, sizeof number);
	return datum;
}

static struct datum text(const char *bytes, size_t length)
{
	return (struct datum){ .kind = FIELD_STRING, .bytes = bytes, .length = length };
}

static bool is_one_key(struct datum a, struct datum b)
{
	struct tuple first = { .schema = &one_field, .data = &a },
		     second = { .schema = &one_field, .data = &b };
	bool are_equal = keys_are_equal(&first, &second);

	cr_expect(!are_equal || key_hash(&first) == key_hash(&second));
	return are_equal;
}

Test(key, equal_values_are_one_key_whatever_their_types)
{
	cr_expect(is_one_key(integer(5, true), integer(5, false)));
	cr_expect(is_one_key(integer(16, false),
			     (struct datum){ .kind = FIELD_POINTER, .number = 16 }));
	cr_expect(
		is_one_key(real(1.5), (struct datum){ .kind = FIELD_FLOAT, .number = 0x3fc00000 }));
	cr_expect(is_one_key(real(NAN), real(nan("7"))));
	cr_expect(is_one_key(text("abc", 2), text("abd", 2)));
	cr_expect(is_one_key((struct datum){ .is_unknown = true, .number = 1 },
			     (struct datum){ .is_unknown = true, .kind = FIELD_STRING }));
}

Test(key, values_that_merely_print_alike_are_two)
{
	struct datum cut = text("a", 1);

	cut.is_cut = true;
	cr_expect_not(is_one_key(integer(-1, true), integer(-1, false)));
	cr_expect_not(is_one_key(integer(5, true), text("5", 1)));
	cr_expect_not(is_one_key((struct datum){ .is_unknown = true }, text("?", 1)));
	cr_expect_not(is_one_key(text("\xff", 1), text("\\xff", 4)));
	cr_expect_not(is_one_key(text("a\0b", 3), text("a\0c", 3)));
	cr_expect_not(is_one_key(cut, text("a", 1)));
}

Test(key, values_are_in_their_natural_order)
{
	const struct datum rising[] = { integer(-10, true), integer(-2, true),	integer(9, false),
					integer(10, true),  integer(-1, false), real(-INFINITY),
					real(-0.5),	    real(0.25),		real(2),
					text("a9", 2),	    text("a10", 3),	text("b", 1) };

	for (size_t i = 0; i < LENGTH(rising); i++)
		for (size_t j = 0; j < LENGTH(rising); j++) {
			int order = key_compare_values(&rising[i], &rising[j]);

			cr_expect_eq((order > 0) - (order < 0), (i > j) - (i < j), "%zu, %zu", i,
				     j);
		}
}

Test(key, a_copy_outlives_its_texts_and_frames)
{
	char bytes[] = "abc", frame[] = "main";
	struct stack *stack = xcalloc(1, sizeof *stack + sizeof *stack->frames);
	struct datum datum = text(bytes, 2);
	struct tuple key = { &one_field, &datum, stack, 7 }, copy;
	void *memory;

	stack->frames[stack->depth++] = frame;
	memory = xcalloc(1, key_size(&key));
	copy = key_copy(&key, memory);
	cr_expect(keys_are_equal(&key, &copy) && key_hash(&key) == key_hash(&copy));
	*frame = 'r';
	cr_expect_not(keys_are_equal(&key, &copy));
	*bytes = 'x';
	free(stack);
	cr_expect_str_eq(copy.data->bytes, "ab");
	cr_expect_str_eq(copy.stack->frames[0], "main");
	free(memory);
}
