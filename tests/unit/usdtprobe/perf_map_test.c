#include "common/memory.h"
#include "stack/perf_map.h"
#include "stack/symbol_name.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define FILE_NAME "perf-7.map"

static char folder[] = "/tmp/perf-map-test-XXXXXX";
static struct perf_map map;
static struct name_table names;

static void set_up(void)
{
	cr_assert(mkdtemp(folder) && chdir(folder) == 0);
	map = (struct perf_map){
		.folder = open(".", O_PATH), .pid = 7, .owner = geteuid(), .bytes_max = 1 << 20
	};
}

static void tear_down(void)
{
	perf_map_free(&map);
	names_free(&names);
	unlink(FILE_NAME);
	unlink("other");
	rmdir(folder);
}

TestSuite(perf_map, .init = set_up, .fini = tear_down);

static void write_file(const char *path, const char *mode, const char *text)
{
	FILE *file = fopen(path, mode);

	cr_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static const char *name_at(uint64_t address)
{
	perf_map_update(&map);
	return perf_map_find(&map, &names, address) ?: "none";
}

#define expect_name(address, name) cr_expect_str_eq(name_at(address), name)

Test(perf_map, reads_the_lines_that_runtimes_write)
{
	write_file(FILE_NAME, "w",
		   "\xef\xbb\xbf"
		   "1000 10 JS:*add /app/a b.js:3:7\r\n\n# a comment\n"
		   "0x0000000000002000 0x0000000000000020 void Gc.work(int)  \n"
		   "  3000\t1\tpy::f:/x.py\n"
		   "4000 0 empty\n5000 10\n6000 -1 signed\nzz 1 junk\n7000x 1 junk\n"
		   "ffffffffffffffff 2 wraps\n1ffffffffffffffff 1 huge\n");
	expect_name(0xfff, "none");
	expect_name(0x1000, "JS:*add /app/a b.js:3:7");
	expect_name(0x100f, "JS:*add /app/a b.js:3:7");
	expect_name(0x1010, "none");
	expect_name(0x201f, "void Gc.work(int)");
	expect_name(0x3000, "py::f:/x.py");
	for (uint64_t address = 0x4000; address <= 0x7000; address += 0x1000)
		expect_name(address, "none");
	expect_name(UINT64_MAX, "none");
	cr_expect_null(map.flaw);
}

Test(perf_map, follows_a_file_that_grows_or_is_written_again)
{
	expect_name(0x1000, "none");
	cr_expect_str_eq(map.flaw, "is missing");
	write_file(FILE_NAME, "w", "1000 100 first\n1100 100 second\n2000 10 hal");
	expect_name(0x2000, "none");
	write_file(FILE_NAME, "a", "f\n10f0 8 newer\n");
	expect_name(0x2000, "half");
	expect_name(0x10f0, "newer");
	expect_name(0x1000, "none");
	expect_name(0x1100, "second");
	write_file(FILE_NAME, "w",
		   "3000 100 a line that is longer than all that was there before\n");
	expect_name(0x1100, "none");
	write_file(FILE_NAME, "w", "3000 100 short\n");
	expect_name(0x3000, "short");
	unlink(FILE_NAME);
	expect_name(0x3000, "short");
}

Test(perf_map, takes_only_a_regular_file_that_the_process_has_written)
{
	write_file("other", "w", "1000 10 secret\n");
	cr_assert_eq(symlink("other", FILE_NAME), 0);
	expect_name(0x1000, "none");
	cr_assert(unlink(FILE_NAME) == 0 && link("other", FILE_NAME) == 0);
	expect_name(0x1000, "none");
	cr_assert(unlink(FILE_NAME) == 0 && mkfifo(FILE_NAME, 0600) == 0);
	expect_name(0x1000, "none");
	cr_expect_str_eq(map.flaw, "is a link, or no regular file");

	cr_assert(rename("other", FILE_NAME) == 0 && (geteuid() || chown(FILE_NAME, 5, 5) == 0));
	map.owner = geteuid() + 1;
	expect_name(0x1000, "none");
	cr_expect_str_eq(map.flaw, "belongs to another user");
	map.owner = geteuid() ?: 5;
	map.born = time(NULL) + 100;
	expect_name(0x1000, "none");
	cr_expect_str_eq(map.flaw, "is older than the process");
	map.born = 0;
	expect_name(0x1000, "secret");
}

Test(perf_map, long_lines_and_huge_files_take_bounded_room)
{
	enum { LONG = 200000 };
	char *line = xasprintf("1000 10 %0*d\n2000 10 next\n", LONG, 0);
	FILE *file;

	write_file(FILE_NAME, "w", line);
	free(line);
	cr_expect_eq(strlen(name_at(0x1000)), SYMBOL_NAME_MAX - 1);
	expect_name(0x2000, "next");

	cr_assert_eq(truncate(FILE_NAME, 1LL << 36), 0);
	write_file(FILE_NAME, "a", "\n3000 10 last\n");
	expect_name(0x3000, "last");
	cr_expect_str_eq(map.flaw, "is too large to read in full");

	cr_assert((file = fopen(FILE_NAME, "w")));
	for (int i = 1; i < 50000; i++)
		fprintf(file, "%x 1 f\n", i);
	fclose(file);
	expect_name(1, "f");
	cr_expect(map.bytes < map.bytes_max + 100 && strcmp(map.flaw, "has too many lines") == 0);
}
