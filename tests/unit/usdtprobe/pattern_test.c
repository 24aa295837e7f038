#include "query/pattern.h"

#include <criterion/criterion.h>
#include <stdio.h>

static bool matches(const char *text, const char *provider, const char *name)
{
	struct pattern pattern;
	struct diag_message why;

	cr_assert(!diag_captured(&why, pattern_parse(&pattern, text)), "%s", why.text);

	bool found = pattern_matches(&pattern, provider, name);
	pattern_free(&pattern);
	return found;
}

Test(pattern, spellings_of_one_probe)
{
	static const char *const right[] = { "gc__start",      "gc-start",
					     "my-vm:gc-start", ":gc-start",
					     "my__vm:",	       "*",
					     "gc-*",	       "gc_*",
					     "gc?start",       "*_start",
					     "[a-h]c-start",   "[[:alpha:]]c-*",
					     "my*:::gc-start", " gc-start (int n) " };
	static const char *const wrong[] = { "gc_start",    "gc",	 "GC-start",
					     "vm:gc-start", "gc-start?", "[a-f]c-start" };

	for (size_t i = 0; i < LENGTH(right); i++)
		cr_expect(matches(right[i], "my__vm", "gc__start") &&
				  matches(right[i], "my-vm", "gc-start"),
			  "%s", right[i]);
	for (size_t i = 0; i < LENGTH(wrong); i++)
		cr_expect_not(matches(wrong[i], "my__vm", "gc__start"), "%s", wrong[i]);
	cr_expect(probe_names_equal("a-_b", "a_-b") && !probe_names_equal("a-", "a_"));
}

Test(pattern, names_with_quotes_and_scopes)
{
	static const char *const quoted[] = { "shop:order", "\"shop\":\"order\"", "ord*", "*der",
					      "?shop?:?order?" };

	for (size_t i = 0; i < LENGTH(quoted); i++)
		cr_expect(matches(quoted[i], "\"shop\"", "\"order\""), "%s", quoted[i]);
	cr_expect(matches("app:Cart::add", "app", "Cart::add") &&
		  matches("Cart::add", "app", "Cart::add"));
	cr_expect(matches("a::b::c", "app", "a::b::c") && matches("my::app:*", "my::app", "hit"));
	cr_expect(matches("app::hit", "app", "hit"));
}

static void make_name(char *name, unsigned *seed)
{
	static const char *const pieces[] = {
		"a", "n", "x41", "tracepoint", ":",    "::",   " ",	   "\"",	  "'",
		"*", "?", "[",	 "]",	       "!",    "\\",   "(",	   ")",		  "#",
		"-", "_", "\n",	 "\t",	       "\x1b", "\xff", "\xc3\xa9", "\xe2\x80\xa8"
	};

	*name = '\0';
	for (int left = rand_r(seed) % 5; left; left--)
		name = stpcpy(name, pieces[rand_r(seed) % LENGTH(pieces)]);
}

Test(pattern, a_spelled_name_matches_its_probe_and_no_other)
{
	char provider[64], name[64], other[64], line[1024];
	unsigned seed = 1;

	for (int round = 0; round < 20000; round++) {
		struct pattern pattern;
		struct diag_message why;

		make_name(provider, &seed);
		make_name(name, &seed);
		make_name(other, &seed);

		char *text = pattern_spell(provider, name, SOURCE_USDT);
		snprintf(line, sizeof line, round % 2 ? "%s" : "  %s(u8 arg0)  # 2 sites", text);
		cr_assert(*line != '-' && !strpbrk(line, "\n\t\x1b\xff"), "%s", line);
		cr_assert(!diag_captured(&why, pattern_parse(&pattern, line)), "%s", why.text);
		cr_assert(pattern.source == SOURCE_USDT &&
				  pattern_matches(&pattern, provider, name),
			  "%s", line);
		cr_assert(probe_names_equal(other, name) ||
				  !pattern_matches(&pattern, provider, other),
			  "%s", line);
		cr_assert(probe_names_equal(other, provider) ||
				  !pattern_matches(&pattern, other, name),
			  "%s", line);
		pattern_free(&pattern);
		free(text);
	}
}

Test(pattern, parts)
{
	struct pattern pattern;
	struct diag_message why;

	cr_assert(!diag_captured(&why, pattern_parse(&pattern, "tracepoint:sched:sched_*")));
	cr_expect(pattern.source == SOURCE_TRACEPOINT && !strcmp(pattern.provider, "sched") &&
		  !strcmp(pattern.name, "sched_*"));
	pattern_free(&pattern);
	cr_assert(!diag_captured(&why,
				 pattern_parse(&pattern, "p:n(std::size_t a, void (*b)(int))")));
	cr_expect(pattern.has_signature && pattern.signature.count == 2 &&
		  !strcmp(pattern.name, "n"));
	pattern_free(&pattern);
}

Test(pattern, mistakes)
{
	static const char *const cases[][2] = {
		{ "", "names no probe" },
		{ "(int a)", "names no probe" },
		{ "a(int", "must end with ')'" },
		{ "a(", "must end with ')'" },
		{ "a(int, 5)", "not '5'" },
		{ "usdt:/bin/x:p:n", "with -b" },
		{ "a:b:c", "too many parts" },
		{ "a:::b:c", "too many parts" },
		{ "tracepoint:sched", "GROUP:NAME" },
	};
	struct pattern pattern;
	struct diag_message why;

	for (size_t i = 0; i < LENGTH(cases); i++)
		cr_expect(diag_captured(&why, pattern_parse(&pattern, cases[i][0])) &&
				  strstr(why.text, cases[i][1]),
			  "%s", cases[i][0]);
}

Test(pattern, nearer_names_have_smaller_distances)
{
	const struct pattern slip = { .name = "query-strat" }, part = { .name = "checkpoint" };

	cr_expect_eq(pattern_distance(&slip, "query__strat"), 0);
	cr_expect_eq(pattern_distance(&slip, "Query_Strat"), 1);
	cr_expect_lt(pattern_distance(&slip, "query__start"),
		     pattern_distance(&slip, "query__done"));
	cr_expect_lt(pattern_distance(&part, "buffer__checkpoint__done"),
		     pattern_distance(&part, "sort__start"));
}
