#include "tools/footprint/names.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <string.h>

static void expect_names(const char *text, const char *expected)
{
	name_list list = { 0 };
	struct diag_message why;
	char joined[256] = "";

	cr_assert_eq(diag_captured(&why, names_parse(&list, text, strlen(text))), 0, "%s",
		     why.text);
	vec_each(name, &list)
		snprintf(joined + strlen(joined), sizeof joined - strlen(joined), "%s ", *name);
	cr_expect_str_eq(joined, expected);
	names_free(&list);
}

static void expect_refusal(const char *text, size_t size, const char *reason)
{
	name_list list = { 0 };
	struct diag_message why;

	cr_assert_eq(diag_captured(&why, names_parse(&list, text, size)), -EINVAL);
	cr_expect_not_null(strstr(why.text, reason), "%s", why.text);
	names_free(&list);
}

Test(names, are_sorted_by_bytes_and_unique)
{
	expect_names("b\n_a\nZ\nb\na.isra.0\ni386:read\n", "Z _a a.isra.0 b i386:read ");
	expect_names("", "");
}

Test(names, read_as_people_save_them)
{
	expect_names("\xef\xbb\xbf"
		     "a\r\n\r\n  b\t\r\n# c\r\nd # e\rf [ext4]\n\xef\xbb\xbf"
		     "g",
		     "a b d f g ");
}

Test(names, refusals_name_the_line)
{
	expect_refusal("a\r\n\r\nb c\r\n", 10, "line 3, 'b c'");
	expect_refusal("[ext4]", 6, "line 1");
	expect_refusal("a [ext4", 7, "line 1");
	expect_refusal("a\0b\0", 4, "UTF-8");
}
