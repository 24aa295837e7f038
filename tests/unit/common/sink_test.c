#include "common/procfs.h"
#include "common/sink.h"
#include "common/stop.h"

#include <criterion/criterion.h>
#include <criterion/redirect.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

static char folder[] = "/tmp/usdtprobe-sink-XXXXXX";

static void enter_folder(void)
{
	cr_redirect_stderr();
	cr_assert(mkdtemp(folder) && chdir(folder) == 0);
	umask(0);
	stop_init();
}

static void remove_folder(void)
{
	unlink("out");
	unlink("link");
	cr_expect_eq(rmdir(folder), 0, "a draft was left behind");
}

TestSuite(sink, .init = enter_folder, .fini = remove_folder);

static void add_line(struct sink *sink, const char *text)
{
	sink_printf(sink, "%s\n", text);
	sink_end_record(sink);
}

static void expect_file(const char *wanted, mode_t mode)
{
	char *content = read_file_at(AT_FDCWD, "out", NULL);
	struct stat status;

	cr_expect_str_eq(content, wanted);
	cr_expect(stat("out", &status) == 0 && (status.st_mode & 0777) == mode);
	free(content);
}

// Returns the limit that it replaces.
static rlim_t limit_file_size(rlim_t size)
{
	struct rlimit old;

	cr_assert_eq(getrlimit(RLIMIT_FSIZE, &old), 0);
	cr_assert_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ size, old.rlim_max }), 0);
	return old.rlim_cur;
}

Test(sink, writes_a_private_file)
{
	struct sink sink;

	cr_assert_eq(sink_open(&sink, "out"), 0);
	sink_u64(&sink, 42);
	sink_json_string(&sink, "a\"b");
	add_line(&sink, "!");
	cr_assert_eq(sink_close(&sink), 0);
	expect_file("42\"a\\\"b\"!\n", 0600);
	cr_expect(sink.written == 1 && sink.dropped == 0 && !stop_requested());
}

Test(sink, records_of_any_size_arrive_whole_and_in_order)
{
	enum { RECORDS = 300 };
	char *wanted;
	size_t size;
	FILE *copy = open_memstream(&wanted, &size);
	struct sink sink;

	srand48(1);
	cr_assert_eq(sink_open(&sink, "out"), 0);
	for (int i = 0; i < RECORDS; i++) {
		int width = (int)(lrand48() % (1 << 20) >> lrand48() % 20);

		fprintf(copy, "%*d\n", width, i);
		sink_printf(&sink, "%*d\n", width, i);
		sink_end_record(&sink);
	}
	cr_assert_eq(sink_close(&sink), 0);
	fclose(copy);
	expect_file(wanted, 0600);
	cr_expect_eq(sink.written, RECORDS);
	free(wanted);
}

Test(sink, a_full_file_keeps_whole_records_and_counts_the_rest)
{
	static const char lines[] = "abc\nabc\nabc\nabc\nabc\n";

	for (size_t room = 0; room < sizeof lines - 1; room++) {
		char *wanted = xstrndup(lines, room / 4 * 4);
		rlim_t usual = limit_file_size(room);
		struct sink sink;

		cr_assert_eq(sink_open(&sink, "out"), 0);
		for (int i = 0; i < 5; i++) {
			add_line(&sink, "abc");
			if (i == 1)
				sink_flush(&sink);
		}
		cr_expect_eq(sink_close(&sink), -EFBIG);
		limit_file_size(usual);
		expect_file(wanted, 0600);
		cr_expect(sink.written == room / 4 && sink.dropped == 5 - room / 4, "room %zu",
			  room);
		free(wanted);
	}
	cr_expect(stop_requested());
}

Test(sink, a_closed_pipe_stops_the_run_but_is_no_failure)
{
	struct sink sink;
	int ends[2];

	cr_assert(pipe(ends) == 0 && dup2(ends[1], STDOUT_FILENO) >= 0 && close(ends[0]) == 0);
	cr_assert_eq(sink_open(&sink, "-"), 0);
	add_line(&sink, "unread");
	cr_expect_eq(sink_close(&sink), 0);
	cr_expect(sink.written == 0 && sink.dropped == 1 && stop_requested());
}

Test(sink, a_replaced_file_changes_only_at_a_flush)
{
	struct sink sink;

	cr_assert_eq(sink_open_replacing(&sink, "out"), 0);
	add_line(&sink, "a long first version");
	sink_flush(&sink);
	for (int i = 0; i < 100000; i++)
		add_line(&sink, "more than a buffer");
	expect_file("a long first version\n", 0644);
	sink_flush(&sink);
	add_line(&sink, "third");
	cr_expect_eq(sink_close(&sink), 0);
	expect_file("third\n", 0644);
}

Test(sink, a_failed_replacement_keeps_the_old_file)
{
	struct sink sink;
	rlim_t usual;

	cr_assert_eq(sink_open_replacing(&sink, "out"), 0);
	add_line(&sink, "old");
	sink_flush(&sink);
	usual = limit_file_size(5);
	add_line(&sink, "does not fit");
	cr_expect_eq(sink_close(&sink), -EFBIG);
	limit_file_size(usual);
	expect_file("old\n", 0644);
}

static int (*const openers[])(struct sink *, const char *) = { sink_open, sink_open_replacing };

// Leaves "out" open for appending, as a shell's >> does.
static int make_old_file(void)
{
	int fd = open("out", O_WRONLY | O_CREAT | O_TRUNC | O_APPEND, 0);

	cr_assert(write(fd, "old\n", 4) == 4 && fchmod(fd, 0664) == 0);
	return fd;
}

static void open_and_discard(const char *path)
{
	for (size_t i = 0; i < LENGTH(openers); i++) {
		struct sink sink;

		cr_assert_eq(openers[i](&sink, path), 0);
		sink_text(&sink, "a heading");
		sink_flush(&sink);
		sink_discard(&sink);
	}
}

Test(sink, a_discarded_sink_changes_nothing)
{
	cr_assert_eq(symlink("out", "link"), 0);
	open_and_discard("out");
	open_and_discard("link");
	cr_expect_eq(access("out", F_OK), -1);
	close(make_old_file());
	open_and_discard("out");
	open_and_discard("link");
	expect_file("old\n", 0664);
}

Test(sink, starting_or_closing_empties_the_file)
{
	for (size_t i = 0; i < LENGTH(openers); i++) {
		mode_t mode = openers[i] == sink_open ? 0600 : 0644;
		struct sink sink;

		close(make_old_file());
		cr_assert_eq(openers[i](&sink, "out"), 0);
		sink_start(&sink);
		expect_file("", mode);
		sink_discard(&sink);
		close(make_old_file());
		cr_assert(openers[i](&sink, "out") == 0 && sink_close(&sink) == 0);
		expect_file("", mode);
	}
}

static void write_through(size_t opener, const char *path)
{
	struct sink sink;

	cr_assert_eq(openers[opener](&sink, path), 0);
	add_line(&sink, "new");
	cr_assert_eq(sink_close(&sink), 0);
}

Test(sink, a_log_behind_a_descriptor_keeps_its_content_and_mode)
{
	static const char *const paths[] = { "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1",
					     "/proc/thread-self/fd/1", "link" };

	cr_assert_eq(symlink("/dev/stdout", "link"), 0);
	for (size_t i = 0; i < LENGTH(paths); i++) {
		AUTO_CLOSE int log = make_old_file();

		cr_assert_eq(dup2(log, STDOUT_FILENO), STDOUT_FILENO);
		write_through(0, paths[i]);
		write_through(1, paths[i]);
		expect_file("old\nnew\nnew\n", 0664);
	}
}

Test(sink, a_descriptor_may_be_a_socket)
{
	char got[8] = "";
	int ends[2];

	cr_assert(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && dup2(ends[0], 77) == 77);
	write_through(0, "/dev/fd/77");
	cr_expect(read(ends[1], got, sizeof got) == 4 && strcmp(got, "new\n") == 0);
}

Test(sink, a_descriptor_that_was_not_given_for_writing_is_refused)
{
	struct sink sink;

	cr_assert(dup3(make_old_file(), 77, O_CLOEXEC) == 77 &&
		  dup2(open("out", O_RDONLY), 78) == 78);
	cr_expect_eq(sink_open(&sink, "/dev/fd/77"), -EBADF);
	cr_expect_eq(sink_open(&sink, "/dev/fd/78"), -EBADF);
	cr_expect_eq(sink_open(&sink, "/dev/fd/79"), -ENOENT);
	expect_file("old\n", 0664);
}

Test(sink, the_file_behind_a_link_is_replaced)
{
	struct sink sink;

	cr_assert(symlink("out", "link") == 0 && sink_open_replacing(&sink, "link") == 0);
	add_line(&sink, "first");
	sink_flush(&sink);
	add_line(&sink, "second");
	cr_expect_eq(sink_close(&sink), 0);
	expect_file("second\n", 0644);
}

Test(sink, a_missing_folder_is_refused_at_once)
{
	struct sink sink;

	cr_expect_eq(sink_open(&sink, "absent/out"), -ENOENT);
	cr_expect_eq(sink_open_replacing(&sink, "absent/out"), -ENOENT);
}
