#include "query/function_name.h"
#include "query/pattern.h"

#include <criterion/criterion.h>

Test(function_name, a_name_matches_as_people_write_it)
{
	static const struct {
		const char *glob, *name;
		bool matches;
	} cases[] = {
		{ "read", "read", true },
		{ "read", "std::istream::read", false },
		{ "re*d", "reload", true },
		{ "a::max", "a::max<b<c>, d>", true },
		{ "a::max<b<c>,d>", "a::max<b<c>, d>", true },
		{ "a::max<int>", "a::max<long>", false },
		{ "a::B::f", "a::(anonymous namespace)::B<int>::f[abi:cxx11]", true },
		{ "V::operator[]", "V<int>::operator[]", true },
		{ "V::operator<", "V<int>::operator<", true },
		{ "V::operator<", "V<int>::operator<<", false },
		{ "V::operator->", "V<int>::operator->", true },
		{ "c::T::f", "<c::T<u8> as core::Trait>::f", true },
		{ "c::T::f", "<c::T>::f", true },
		{ "c::f", "c::f::<u64>", true },
		{ "http.Server.Serve", "net/http.(*Server).Serve", true },
		{ "net/http.(*Server).Serve", "net/http.(*Server).Serve", true },
		{ "main.Map", "main.Map[go.shape.int_0]", true },
		{ "f", "<", false },
	};

	for (size_t i = 0; i < LENGTH(cases); i++)
		cr_expect_eq(function_name_matches(cases[i].glob, cases[i].name), cases[i].matches,
			     "%s against %s", cases[i].glob, cases[i].name);
}

Test(function_name, a_signature_is_the_last_parentheses)
{
	static const struct {
		const char *text, *name;
		bool is_return;
		int parameters; // or -1 for no signature
	} cases[] = {
		{ "func:f", "f", false, -1 },
		{ " func:a::f(int n, char *s)  # 2 sites", "a::f", false, 2 },
		{ "func:f:return(int)", "f", true, 1 },
		{ "func:A::operator()", "A::operator()", false, -1 },
		{ "func:A::operator()(int n)", "A::operator()", false, 1 },
		{ "func:A::operator():return", "A::operator()", true, -1 },
		{ "func:main.(*T).f", "main.(*T).f", false, -1 },
	};
	struct pattern pattern;

	for (size_t i = 0; i < LENGTH(cases); i++) {
		cr_assert_eq(pattern_parse(&pattern, cases[i].text), 0, "%s", cases[i].text);
		cr_expect_str_eq(pattern.name, cases[i].name);
		cr_expect_eq(pattern.is_return, cases[i].is_return, "%s", cases[i].text);
		cr_expect_eq(pattern.has_signature ? (int)pattern.signature.count : -1,
			     cases[i].parameters, "%s", cases[i].text);
		pattern_free(&pattern);
	}
	cr_expect_eq(pattern_parse(&pattern, "func:"), -EUSAGE);
	cr_expect_eq(pattern_parse(&pattern, "func:libc:read"), -EUSAGE);
	cr_expect_eq(pattern_parse(&pattern, "func:f:return(int, int)"), -EUSAGE);
}

Test(function_name, a_usdt_provider_called_func_is_spelled_apart)
{
	char *text = pattern_spell("func", "hit", SOURCE_USDT);
	struct pattern pattern;

	cr_assert_eq(pattern_parse(&pattern, text), 0);
	cr_expect(pattern.source == SOURCE_USDT && pattern_matches(&pattern, "func", "hit"));
	pattern_free(&pattern);
	free(text);
}
