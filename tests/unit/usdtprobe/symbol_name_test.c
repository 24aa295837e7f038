#include "common/memory.h"
#include "stack/symbol_name.h"

#include <criterion/criterion.h>
#include <stdio.h>

Test(symbol_name, reads_as_in_the_source)
{
	static const char *const cases[][2] = {
		{ "main", "main" },
		{ "_Z6level3i", "level3" },
		{ "_Z6level3i.cold", "level3" },
		{ "_ZNKSt6vectorIiSaIiEE4sizeEv", "std::vector<int, std::allocator<int> >::size" },
		{ "_Z3maxIiET_S0_S0_.isra.0", "max<int>" },
		{ "parse.isra.0.part.3.cold", "parse" },
		{ "parse.constprop.12", "parse" },
		{ "parse.llvm.1234567890", "parse" },
		{ "memcpy@@GLIBC_2.14", "memcpy" },
		{ "_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write" },
		{ "_RNvC5hello4work", "hello::work" },
		{ "main.(*part).run.func1", "main.(*part).run.func1" },
		{ "runtime.init.0", "runtime.init.0" },
		{ "_Zbroken", "_Zbroken" },
		{ ".cold", ".cold" },
	};
	char name[SYMBOL_NAME_MAX];

	for (size_t i = 0; i < LENGTH(cases); i++) {
		symbol_name(name, cases[i][0]);
		cr_expect_str_eq(name, cases[i][1]);
	}
}

Test(symbol_name, cuts_a_name_that_doubles_with_each_argument)
{
	char symbol[1000] = "_Z1fI1PIiiE", name[SYMBOL_NAME_MAX], *end = strchr(symbol, '\0');

	for (const char *id = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *id; id++)
		end += sprintf(end, "S0_IS%c_S%c_E", *id, *id);
	memcpy(end, "Evv", 4);
	symbol_name(name, symbol);
	cr_expect_eq(strncmp(name, "f<P<int, int>, P<P<int, int>, P<int, int> >", 40), 0, "%.80s",
		     name);
	cr_expect_str_eq(name + SYMBOL_NAME_MAX - 4, "...");
}
