#include "tools/footprint/symbols.h"

#include <criterion/criterion.h>

static struct symbols symbols;

static void parse(void)
{
	symbols_parse(&symbols,
		      xstrdup("1000 t zebra\n1000 T alias\n1100 D data\n9000 t twice\t[module]\n"
			      "2000 W twice\n"),
		      xstrdup("zebra\n\ntwice\ntwice [module]\n"));
}

static void release(void)
{
	symbols_free(&symbols);
}

Test(symbols, an_address_has_the_first_of_its_names, .init = parse, .fini = release)
{
	cr_expect_str_eq(symbols_entered_at(&symbols, 0x1004)->name, "zebra");
	cr_expect_str_eq(symbols_holding(&symbols, 0x1fff)->name, "zebra");
	cr_expect_str_eq(symbols_entered_at(&symbols, 0x9000)->name, "twice");
	cr_expect_null(symbols_holding(&symbols, 0xfff));
}

Test(symbols, an_unknown_function_is_not_named_after_its_neighbour, .init = parse, .fini = release)
{
	cr_expect_null(symbols_entered_at(&symbols, 0x9400));
}

Test(symbols, numbers_count_every_line, .init = parse, .fini = release)
{
	size_t count;
	const struct traceable *twice = symbols_named(&symbols, "twice", &count);

	cr_assert_eq(count, 2);
	cr_expect_eq(MIN(twice[0].number, twice[1].number), 3);
	cr_expect_eq(MAX(twice[0].number, twice[1].number), 4);
	cr_expect_null(symbols_named(&symbols, "alias", &count));
	cr_expect_eq(count, 0);
}

Test(symbols, hidden_addresses_leave_none, .fini = release)
{
	symbols_parse(&symbols, xstrdup("0000000000000000 T _stext\n"), xstrdup(""));
	cr_expect_eq(symbols.by_address.count, 0);
}
