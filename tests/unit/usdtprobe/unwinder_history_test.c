#include "common/memory.h"
#include "stack_subject.h"

#include <criterion/criterion.h>
#include <dirent.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/mman.h>

enum { START = 0x10000, END = 0x20000, ADDRESS = 0x11000 };

static struct unwinder *unwinder;

static void set_up(void)
{
	unwinder = unwinder_new();
}

static void tear_down(void)
{
	unwinder_free(unwinder);
}

TestSuite(unwinder_history, .init = set_up, .fini = tear_down);

static void map(pid_t pid, uint64_t time_ns, const char *path)
{
	unwinder_map(unwinder, pid, time_ns, &(struct code_mapping){ START, END, 0, path, -1, -1 });
}

static const char *name_at(pid_t pid, uint64_t time_ns)
{
	uint64_t registers[34];

	for (size_t i = 0; i < LENGTH(registers); i++)
		registers[i] = ADDRESS;
	return unwinder_unwind(unwinder, &(struct stack_sample){ pid, time_ns, registers, "", 0 })
		->frames[0];
}

#define expect_file(pid, time_ns, file) cr_expect_str_eq(name_at(pid, time_ns), file "+0x1000")
#define expect_unknown(pid, time_ns) cr_expect_str_eq(name_at(pid, time_ns), "[unknown]")

Test(unwinder_history, a_sample_sees_the_mapping_of_its_time)
{
	expect_unknown(1, 15);
	map(1, 10, "/lib/first");
	expect_file(1, 15, "first");
	map(1, 30, "/lib/third");
	map(1, 20, "/lib/second");
	map(1, 40, "//anon");
	map(1, 50, "/lib/first");
	expect_file(1, 55, "first");
	expect_unknown(1, 45);
	expect_file(1, 35, "third");
	expect_file(1, 25, "second");
	expect_file(1, 5, "first");
	unwinder_forget_before(unwinder, 35);
	expect_file(1, 35, "third");
}

Test(unwinder_history, follows_fork_exec_exit_and_a_reused_pid)
{
	map(1, 10, "/bin/shell");
	unwinder_fork(unwinder, 1, 1, 15);
	map(1, 25, "/lib/plugin");
	unwinder_fork(unwinder, 1, 2, 20);
	unwinder_exec(unwinder, 2, 30);
	expect_unknown(2, 30);
	map(2, 31, "/bin/tool");
	unwinder_exit(unwinder, 2, 40);
	map(2, 50, "/bin/stranger");
	expect_file(1, 20, "shell");
	expect_file(2, 29, "shell");
	expect_file(2, 35, "tool");
	expect_file(2, 55, "stranger");
	unwinder_exit(unwinder, 1, 60);
	unwinder_forget_before(unwinder, 60);
	expect_file(1, 60, "plugin");
	unwinder_forget_before(unwinder, 61);
	expect_unknown(1, 61);
	expect_file(2, 61, "stranger");
}

Test(unwinder_history, takes_news_in_any_order)
{
	map(1, 10, "/bin/shell");
	map(2, 31, "/bin/tool");
	unwinder_exit(unwinder, 2, 40);
	unwinder_exec(unwinder, 2, 30);
	unwinder_fork(unwinder, 1, 2, 20);
	expect_file(2, 25, "shell");
	expect_file(2, 35, "tool");
	unwinder_forget_before(unwinder, 41);
	expect_unknown(2, 41);
}

static int open_files(void)
{
	DIR *directory = opendir("/proc/self/fd");
	int count = 0;

	while (readdir(directory))
		count++;
	closedir(directory);
	return count;
}

Test(unwinder_history, processes_share_files_and_stacks)
{
	const struct subject *subject = subject_run(SUBJECTS "pie plain");
	const struct stack *first;
	int held;

	subject_map(unwinder, subject->dump.maps, 1, 1, NULL);
	held = open_files();
	for (pid_t pid = 2; pid < 200; pid++)
		subject_map(unwinder, subject->dump.maps, pid, 1, NULL);
	cr_expect_eq(open_files(), held);
	first = subject_unwind(unwinder, subject, 1, 2);
	subject = subject_run(SUBJECTS "lld plain");
	subject_map(unwinder, subject->dump.maps, 200, 1, NULL);
	cr_expect_eq(subject_unwind(unwinder, subject, 200, 2), first);
}

Test(unwinder_history, one_report_with_the_file_is_enough)
{
	const struct subject *subject = subject_run(SUBJECTS "pie plain");

	subject_map(unwinder, subject->dump.maps, 1, 10, "/no/such/file");
	cr_expect_str_neq(subject_unwind(unwinder, subject, 1, 15)->frames[0], "capture");
	subject_map(unwinder, subject->dump.maps, 1, 20, NULL);
	subject_map(unwinder, subject->dump.maps, 1, 30, "/no/such/file");
	cr_expect_str_eq(subject_unwind(unwinder, subject, 1, 15)->frames[0], "capture");
	cr_expect_str_eq(subject_unwind(unwinder, subject, 1, 35)->frames[0], "capture");
}

// Each runs a file of its own, while a lasting process loads that too.
static void live_short_lives(uint64_t from, uint64_t to)
{
	for (uint64_t now = from; now < to; now++) {
		AUTO_CLOSE int fd = memfd_create("program", 0);
		struct code_mapping mapping = { START, END, 0, "/bin/short", fd, -1 };
		pid_t pid = (pid_t)now;

		unwinder_map(unwinder, 1, 10 * now, &mapping);
		unwinder_fork(unwinder, 1, pid, 10 * now + 1);
		unwinder_exec(unwinder, pid, 10 * now + 2);
		unwinder_map(unwinder, pid, 10 * now + 3, &mapping);
		unwinder_exit(unwinder, pid, 10 * now + 5);
		if (now % 2)
			cr_assert_str_eq(name_at(pid, 10 * now + 4), "short+0x1000");
		unwinder_forget_before(unwinder, 10 * now);
	}
}

Test(unwinder_history, short_processes_leave_nothing_behind)
{
	size_t memory;
	int files;

	live_short_lives(2, 1000);
	memory = mallinfo2().uordblks;
	files = open_files();
	live_short_lives(1000, 20000);
	cr_expect_leq(mallinfo2().uordblks, memory + 32768);
	cr_expect_eq(open_files(), files);
}

static void *report_news(void *maps)
{
	for (pid_t pid = 2; pid < 500; pid++) {
		subject_map(unwinder, maps, pid, pid, NULL);
		unwinder_exit(unwinder, pid, pid);
		unwinder_forget_before(unwinder, pid);
	}
	return NULL;
}

Test(unwinder_history, news_may_come_from_another_thread)
{
	struct subject *subject = subject_run(SUBJECTS "pie plain");
	pthread_t thread;

	subject_map(unwinder, subject->dump.maps, 1, 1, NULL);
	pthread_create(&thread, NULL, report_news, subject->dump.maps);
	for (pid_t pid = 2; pthread_tryjoin_np(thread, NULL) != 0; pid = pid % 500 + 1) {
		subject_unwind(unwinder, subject, pid, 1000);
		cr_assert_eq(subject_unwind(unwinder, subject, 1, 1000)->depth, 5);
	}
}
