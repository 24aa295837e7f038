#include "dwarf/name_hash.h"
#include "dwarf/units.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

Test(debug_data, a_file_that_shrinks_while_it_is_read_gives_an_error)
{
	AUTO_CLOSE int original =
		open("tests/fuzz/usdtprobe/dwarf_seeds/gcc-5", O_RDONLY | O_CLOEXEC);
	AUTO_CLOSE int copy = memfd_create("copy", MFD_CLOEXEC);
	struct debug_data data;
	struct diag_message why;
	Dwarf_Die unit;

	cr_assert_gt(sendfile(copy, original, NULL, 1 << 20), 0);
	cr_assert_eq(debug_data_open(&data, copy, "copy", -1, DEBUG_USE_VARIABLES), 0);
	cr_expect_eq(debug_data_check(&data), 0);
	cr_assert_eq(ftruncate(copy, 0), 0);
	cr_expect_lt(diag_captured(&why, units_find(&data, 0x400100, &unit)), 0);
	cr_expect_eq(diag_captured(&why, debug_data_check(&data)), -ESTALE);
	debug_data_close(&data);
}

Test(debug_data, the_spellings_of_one_template_are_one_name)
{
	static const char *const same[][2] = {
		{ "Box<long unsigned int, 2>", "Box<unsigned long,2UL>" },
		{ "A<B<char const*> >", "A<B<const char *>>" },
		{ "A<unsigned int>", "A<unsigned>" },
		{ "A<long long int>", "A<long long>" },
	};
	static const char *const different[][2] = {
		{ "A<long>", "A<long long>" }, { "A<int>", "A<unsigned>" },
		{ "A<int, 2>", "A<int, 20>" }, { "A<int, char>", "A<char, int>" },
		{ "A<int>", "A<>" },	       { "A<const B>", "A<B>" },
	};

	for (size_t i = 0; i < LENGTH(same); i++)
		cr_expect_eq(hash_name(1, same[i][0]), hash_name(1, same[i][1]), "%s", same[i][0]);
	for (size_t i = 0; i < LENGTH(different); i++)
		cr_expect_neq(hash_name(1, different[i][0]), hash_name(1, different[i][1]), "%s",
			      different[i][0]);
}
