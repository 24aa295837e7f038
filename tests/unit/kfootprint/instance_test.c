#include "tools/footprint/instance.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <sys/stat.h>

static char folder[] = "/tmp/kfootprint-instance-XXXXXX";
static struct instance instance;

// A plain folder stands in for tracefs. It has statistics for CPU 0 alone.
static void prepare(void)
{
	FILE *stats;

	cr_assert(mkdtemp(folder) && chdir(folder) == 0);
	cr_assert(mkdir("per_cpu", 0700) == 0 && mkdir("per_cpu/cpu0", 0700) == 0);
	cr_assert_not_null(stats = fopen("per_cpu/cpu0/stats", "we"));
	fputs("entries: 7\noverrun: 100\ncommit overrun: 20\nbytes: 4096\ndropped events: 3\n",
	      stats);
	fclose(stats);
	cr_assert_not_null(instance.handle = tracefs_instance_alloc(folder, NULL));
}

static void release(void)
{
	tracefs_instance_free(instance.handle);
	unlink("per_cpu/cpu0/stats");
	rmdir("per_cpu/cpu0");
	rmdir("per_cpu");
	rmdir(folder);
}

TestSuite(instance, .init = prepare, .fini = release);

Test(instance, every_kind_of_lost_record_is_counted)
{
	uint64_t lost = 1000;

	cr_expect_eq(instance_count_lost(&instance, 0, &lost), 0);
	cr_expect_eq(lost, 1123);
}

Test(instance, unreadable_statistics_are_not_taken_for_no_loss)
{
	struct diag_message why;
	uint64_t lost = 0;

	cr_expect_eq(diag_captured(&why, instance_count_lost(&instance, 1, &lost)), -ENOENT);
	cr_expect_not_null(strstr(why.text, "per_cpu/cpu1/stats"));
}
