#include "output/sleep_details.h"
#include "record/sleep_log.h"

#include <criterion/criterion.h>

enum { TID = 5 };

static struct sleep_log sleep_log;
static sleep_list found;
static uint64_t now_ns;

static void tear_down(void)
{
	sleep_log_free(&sleep_log);
	vec_free(&found);
}

TestSuite(sleep_log, .fini = tear_down);

// It takes 10 ns. Without a function, the record with the stack is lost.
static void nap(uint32_t tid, uint64_t inside_since_ns, uint64_t last_start_ns,
		const char *function, uint32_t waker)
{
	struct wakeup_record wakeup = { .sleeper = { .tid = tid, .asleep_ns = ++now_ns },
					.duration_ns = 10,
					.inside_since_ns = inside_since_ns,
					.last_start_ns = last_start_ns,
					.waker = { WAKER_PROCESS, waker, waker, "p", "p" } };
	struct stack *stack = xcalloc(1, sizeof *stack + sizeof function);

	stack->frames[stack->depth++] = function;
	if (function)
		sleep_log_fall_asleep(&sleep_log, &wakeup.sleeper, stack);
	sleep_log_wake(&sleep_log, &wakeup);
	free(stack);
}

static struct sleeps find(uint64_t start_ns, uint64_t sleeping_ns)
{
	uint64_t sum_ns = 0;

	found.count = 0;
	sleep_log_find(&sleep_log, TID, start_ns, sleeping_ns, &found);
	vec_each(sleep, &found)
		sum_ns += sleep->sum_ns;
	cr_expect_eq(sum_ns, sleeping_ns);
	return (struct sleeps){ found.items, found.count };
}

static void expect_text(struct sleeps sleeps, const char *right)
{
	struct sink sink;

	sink_open_memory(&sink);
	sleep_details_text(&sink, sleeps);
	cr_expect_str_eq(sink_string(&sink), right);
	sink_close(&sink);
}

Test(sleep_log, a_span_has_the_sleeps_since_its_start)
{
	static const char read[] = "read";

	nap(TID, 1, 1, "earlier", 1);
	nap(TID, 100, 100, read, 1);
	nap(TID + 1, 100, 100, "elsewhere", 1);
	nap(TID, 100, 200, read, 1);
	nap(TID, 100, 200, read, 2);
	nap(TID, 100, 200, read, 2);
	expect_text(find(200, 30), "    slept 20ns x2, woken by p (pid 2)\n"
				   "    slept 10ns x1, woken by p (pid 1)\n"
				   "        read\n");
	cr_expect_eq(find(100, 40).count, 2);
	cr_expect_eq(sleeps_lost_ns(find(100, 40)), 0);
	cr_expect_eq(sleeps_lost_ns(find(100, 35)), 0);
}

Test(sleep_log, what_was_not_sent_is_lost_and_still_adds_up)
{
	nap(TID, 1, 1, "read", 1);
	nap(TID, 1, 1, NULL, 2);
	expect_text(find(1, 25), "    slept 10ns x1, woken by p (pid 2)\n"
				 "    slept 5ns, woken by [lost]\n"
				 "        [lost]\n"
				 "    slept 10ns x1, woken by p (pid 1)\n"
				 "        read\n");
	sleep_log_exit(&sleep_log, &(struct sleeper){ .tid = TID });
	cr_expect(sleeps_lost_ns(find(1, 25)) == 25 && sleep_log.thread_bytes == 0);
}

Test(sleep_log, a_main_loop_and_its_latest_spans_lose_nothing)
{
	enum { COUNT = 10 * SLEEP_LOG_THREAD_MAX };

	for (uint64_t i = 1; i <= COUNT; i++)
		nap(TID, 1, i, "poll", 1 + i % 3);
	cr_expect_lt(sleep_log.thread_bytes, sizeof(struct sleep) * 5 * SLEEP_LOG_THREAD_MAX);
	cr_expect_eq(sleeps_lost_ns(find(1, 10ULL * COUNT)), 0);
	cr_expect_eq(sleeps_lost_ns(find(COUNT - 999, 10000)), 0);
}

Test(sleep_log, endless_wakers_and_threads_take_bounded_room)
{
	enum { COUNT = 6 * SLEEP_LOG_THREAD_MAX };

	for (uint32_t i = 1; i <= COUNT; i++)
		nap(TID, 1, 1, "wait", i);
	cr_expect_leq(find(1, 10ULL * COUNT).count, 2 * SLEEP_LOG_THREAD_MAX + 2);
	for (uint32_t tid = 100; tid < 100000; tid++)
		nap(tid, 1, 1, "wait", 1);
	cr_expect_lt(sleep_log.thread_bytes, SLEEP_LOG_BYTES_MAX + 4096);
}

Test(sleep_log, rows_keep_the_longest_sleeps_that_they_have_room_for)
{
	struct sleep_room room = { .left = 2 };
	struct sleep_sums *sums = NULL;

	for (uint32_t waker = 1; waker <= 3; waker++)
		for (uint32_t i = 0; i < 3 * waker; i++)
			nap(TID, 1, 1, "wait", waker);
	sleep_sums_add(&sums, &room, find(1, 180));
	expect_text(sleep_sums_get(sums), "    slept 90ns x9, woken by p (pid 3)\n"
					  "    slept 60ns x6, woken by p (pid 2)\n"
					  "        wait\n"
					  "    slept 30ns x3, woken by [lost]\n"
					  "        [lost]\n");
	cr_expect(room.left == 0 && room.lost_ns == 30);
	sleep_sums_free(&sums);
	cr_expect_eq(room.left, 2);
}

Test(sleep_log, text_adds_up_the_wakers_that_it_does_not_show)
{
	for (uint32_t waker = 1; waker <= 8; waker++)
		for (uint32_t i = 0; i < waker; i++)
			nap(TID, 1, 1, "wait", waker);
	expect_text(find(1, 360), "    slept 80ns x8, woken by p (pid 8)\n"
				  "    slept 70ns x7, woken by p (pid 7)\n"
				  "    slept 60ns x6, woken by p (pid 6)\n"
				  "    slept 50ns x5, woken by p (pid 5)\n"
				  "    slept 40ns x4, woken by p (pid 4)\n"
				  "    slept 60ns x6, woken by 3 others\n"
				  "        wait\n");
}
