#include "query/stem.h"

#include <criterion/criterion.h>

Test(stem, starts_pair_with_the_ends_of_their_own_name)
{
	static const struct {
		const char *globs[2], *names[2];
		bool pairs;
	} cases[] = {
		{ { "*-start", "*-done" }, { "query__start", "query__done" }, true },
		{ { "*-start", "*-done" }, { "query__start", "query__plan__done" }, false },
		{ { "*start", "*done" }, { "readstart", "readdone" }, true },
		{ { "*start", "*done" }, { "readstart", "writedone" }, false },
		{ { "*Begin", "*End" }, { "ReadBegin", "WriteEnd" }, false },
		{ { "sys_enter_*", "sys_exit_*" }, { "sys_enter_read", "sys_exit_read" }, true },
		{ { "sys_enter_*", "sys_exit_*" }, { "sys_enter_read", "sys_exit_open" }, false },
		{ { "query*start", "query*done" }, { "query__start", "query__done" }, true },
		{ { "query*start", "query*done" }, { "query__start", "query__plan__done" }, false },
		{ { "smgr-*-start", "*-done" }, { "smgr__read__start", "smgr__read__done" }, true },
		{ { "*-start", "*-[ca]*" }, { "txn__start", "txn__abort" }, true },
		{ { "query-start", "*-done" }, { "query__start", "query__done" }, true },
		{ { "query-start", "*-done" }, { "query__start", "query__plan__done" }, false },
		{ { "call-start", "call-end-*" }, { "call__start", "call__end__failed" }, true },
		{ { "throw", "catch" }, { "throw", "catch" }, true },
	};

	for (size_t i = 0; i < LENGTH(cases); i++) {
		struct pattern patterns[2];
		struct diag_message why;
		char *stems[2];

		for (int end = 0; end < 2; end++)
			cr_assert_eq(diag_captured(&why, pattern_parse(&patterns[end],
								       cases[i].globs[end])),
				     0);
		for (int end = 0; end < 2; end++)
			stems[end] = stem_of(patterns, end, "provider", cases[i].names[end]);
		cr_expect_eq(strcmp(stems[0], stems[1]) == 0, cases[i].pairs, "%s and %s",
			     cases[i].names[0], cases[i].names[1]);
		for (int end = 0; end < 2; end++) {
			pattern_free(&patterns[end]);
			free(stems[end]);
		}
	}
}
