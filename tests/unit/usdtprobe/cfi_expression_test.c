#include "common/memory.h"
#include "stack/cfi_expression.h"

#include <criterion/criterion.h>
#include <dwarf.h>

#define OP(name, ...) ((Dwarf_Op){ .atom = DW_OP_##name, __VA_ARGS__ })
#define VALUE(arch, ...) \
	value_of(&arch_##arch, (Dwarf_Op[]){ __VA_ARGS__ }, LENGTH(((Dwarf_Op[]){ __VA_ARGS__ })))

enum { FAILED = 0xbad };

// Register 0 points to the one copied word, and register 1 is lost.
static uint64_t value_of(const struct arch *arch, Dwarf_Op *ops, size_t count)
{
	struct stack_copy copy = { arch, "\1\2\3\4\5\6\7\10", 0x1000, 8, UINT64_MAX };
	struct frame frame = { .registers = { 0x1000 }, .lost = 2 };
	struct recipe recipe = { .expression = ops, .expression_length = count };
	uint64_t value;

	for (size_t i = 0; i < count; i++)
		ops[i].offset = 3 * i;
	return cfi_expression_value(&recipe, &frame, &copy, &value) ? value : FAILED;
}

Test(cfi_expression, computes_in_the_word_size)
{
	cr_expect_eq(VALUE(x86_64, OP(lit1), OP(lit3), OP(minus)), -2ULL);
	cr_expect_eq(VALUE(i386, OP(lit1), OP(lit3), OP(minus)), 0xfffffffe);
	cr_expect_eq(VALUE(i386, OP(lit1), OP(neg), OP(lit0), OP(lt)), 1);
	cr_expect_eq(VALUE(i386, OP(lit8), OP(neg), OP(lit1), OP(shra), OP(not )), 3);
	cr_expect_eq(VALUE(x86_64, OP(breg0), OP(deref)), 0x0807060504030201);
	cr_expect_eq(VALUE(x86_64, OP(breg0), OP(deref_size, .number = 2)), 0x0201);
	cr_expect_eq(VALUE(i386, OP(breg0, .number = 4), OP(deref)), 0x08070605);
}

Test(cfi_expression, shuffles_and_branches)
{
	cr_expect_eq(VALUE(x86_64, OP(lit1), OP(lit3), OP(swap), OP(minus)), 2);
	cr_expect_eq(VALUE(x86_64, OP(lit1), OP(lit2), OP(lit3), OP(rot), OP(drop)), 1);
	cr_expect_eq(VALUE(x86_64, OP(lit5), OP(lit2), OP(over), OP(mul), OP(plus)), 15);
	cr_expect_eq(VALUE(x86_64, OP(lit5), OP(lit1), OP(bra, .number = 3), OP(lit7), OP(nop)), 5);
	cr_expect_eq(VALUE(x86_64, OP(lit5), OP(lit0), OP(bra, .number = 3), OP(lit7), OP(nop)), 7);
}

Test(cfi_expression, fails_rather_than_guess_or_loop)
{
	cr_expect_eq(VALUE(x86_64, OP(breg1)), FAILED);
	cr_expect_eq(VALUE(x86_64, OP(bregx, .number = 1000)), FAILED);
	cr_expect_eq(VALUE(x86_64, OP(breg0, .number = 1), OP(deref)), FAILED);
	cr_expect_eq(VALUE(x86_64, OP(lit1), OP(plus)), FAILED);
	cr_expect_eq(VALUE(x86_64, OP(lit1), OP(swap)), FAILED);
	cr_expect_eq(VALUE(x86_64, OP(skip, .number = -3)), FAILED);
	cr_expect_eq(VALUE(x86_64, OP(lit1), OP(skip, .number = -6)), FAILED);
	cr_expect_eq(VALUE(x86_64, OP(lit1), OP(lit1), OP(call2)), FAILED);
}
