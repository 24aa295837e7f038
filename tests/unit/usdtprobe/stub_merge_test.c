// The back end joins what uprobes and windows have seen, and trusts no window.
#ifdef __x86_64__
#include "common/clock.h"
#include "stub_fixture.h"

#include <criterion/criterion.h>
#include <criterion/redirect.h>
#include <stdio.h>

TestSuite(stub_merge, .fini = stub_stop);

enum { OTHER_PID = 4000000 };

static int site;
static struct stub_copy *first, *second;
static const void *in_first, *in_second;

static void start(const char *declarations, struct ask ask)
{
	stub_stop();
	site = START(declarations, ask);
	in_first = stub_thunk(first = stub_start(true), site);
	in_second = stub_thunk(second = stub_add_copy(OTHER_PID), site);
}

// The hits take turns in two windows and at a uprobe.
static void fire_in_turns(uint64_t count)
{
	for (uint64_t i = 0; i < count; i++) {
		tested->hit.time_ns = clock_now_ns();
		if (i % 3 == 2)
			FIRE(tested, site, i);
		else
			stub_fire(i % 3 ? in_second : in_first, i, 0);
	}
}

Test(stub_merge, keeps_hits_in_order)
{
	enum { HITS = 3000 };
	const char *line;

	start("int n", (struct ask){ 0 });
	fire_in_turns(HITS);
	machine_end_interval(tested);
	line = machine_answer(tested, 0);
	for (int i = 0; i < HITS; i++)
		cr_assert_eq(strtol(line, (char **)&line, 10), i);
	cr_expect_str_eq(line, "\n");
	cr_expect_eq(machine_totals(tested, 0).hits, HITS);
}

Test(stub_merge, gives_the_first_hits_of_all_for_a_limit)
{
	struct backend *backend;

	start("int n", (struct ask){ .limit = 4 });
	backend = machine_backend(tested);
	cr_expect_not(backend->ops->is_at_limit(backend));
	fire_in_turns(30);
	cr_expect(backend->ops->is_at_limit(backend));
	EXPECT_ANSWER("0\n1\n2\n3\n");
	cr_expect_eq(machine_totals(tested, 0).hits, 4);
}

Test(stub_merge, adds_up_rows_in_each_interval)
{
	start("int n", (struct ask){ .kind = QUESTION_HIST, .fields = "n / 6", .value = "n - 2" });
	for (int interval = 0; interval < 3; interval++) {
		fire_in_turns(9);
		EXPECT_ANSWER("1: 3 sum=15 4..6\n0: 6 sum=3 -2..3\n");
	}
	stub_fire(in_second, 1, 0);
	stubs_remove(tested_stubs, second->window);
	stub_fire(in_second, 1, 0);
	EXPECT_ANSWER("0: 1 sum=-1 -1..-1\n");
	cr_expect_eq(machine_totals(tested, 0).hits, 28);
	cr_expect_eq(tested_stubs->windows.count, 1);
}

Test(stub_merge, counts_keys_that_find_no_row)
{
	enum { KEYS = 3 * FRONT_ROWS_MAX };

	start("int n", (struct ask){ .kind = QUESTION_COUNT, .fields = "n" });
	// Some have a front row, some a shared one, and the rest none.
	first->memory->run_control.questions[0].rows_max = FRONT_ROWS_MAX;
	for (int i = 0; i < 2 * KEYS; i++) {
		stub_fire(in_first, i % KEYS, 0);
		if (i % 1000 == 0)
			machine_drain(tested);
	}
	machine_end_interval(tested);
	cr_expect_eq(occurrences(": 2\n", machine_answer(tested, 0)), KEYS);
}

Test(stub_merge, carries_records_that_are_longer_than_a_chunk)
{
	enum { LONGEST = 3 * CHUNK_SIZE };
	char *text = memset(xcalloc(LONGEST + 1, 1), 'x', LONGEST);

	start("char *text", (struct ask){ .string_max = LONGEST });
	for (size_t length = 0; length < LONGEST; length += 101) {
		stub_fire(in_first, (uint64_t)(text + LONGEST - length), 0);
		machine_end_interval(tested);
		cr_assert_eq(strspn(machine_answer(tested, 0) + 1, "x"), length);
	}
	free(text);
}

Test(stub_merge, counts_what_a_full_ring_loses)
{
	enum { HITS = MACHINE_RING_SIZE / 32 };
	struct totals totals;

	start("int n", (struct ask){ 0 });
	for (int round = 1; round <= 2; round++) {
		for (int i = 0; i < HITS; i++)
			stub_fire(in_first, i, 0);
		machine_end_interval(tested);
		totals = machine_totals(tested, 0);
		cr_expect_eq(totals.hits, (uint64_t)round * HITS);
		cr_expect_eq(occurrences("\n", machine_answer(tested, 0)) / 1000,
			     MACHINE_RING_SIZE / 64 / 1000);
	}
	cr_expect_gt(totals.outcomes[OUTCOME_RING_FULL], 0);
}

static void expect_no_loss(void *backend, const void *record, size_t size)
{
	struct totals totals = ((struct backend *)backend)->ops->totals(backend, 0);

	(void)record, (void)size;
	cr_expect_eq(totals_lost(&totals), 0);
}

// `record` asks for the totals as it goes.
Test(stub_merge, takes_no_record_for_lost_while_it_waits)
{
	start("int n", (struct ask){ 0 });
	fire_in_turns(9);
	stubs_remove(tested_stubs, first->window);
	machine_backend(tested)->ops->drain(machine_backend(tested), expect_no_loss,
					    machine_backend(tested));
	fire_in_turns(9);
	machine_backend(tested)->ops->end_interval(machine_backend(tested), true, expect_no_loss,
						   machine_backend(tested));
}

// As in a process that was stopped in the midst of a hit.
Test(stub_merge, does_not_wait_for_a_hit_that_is_stuck)
{
	start("int n", (struct ask){ .kind = QUESTION_COUNT, .fields = "n" });
	stub_fire(in_first, 7, 0);
	first->memory->slots[0].scratch.is_busy = true;
	stub_fire(in_first, 7, 0);
	EXPECT_ANSWER("7: 2\n");
	EXPECT_ANSWER("");
	EXPECT_ANSWER("");
	first->memory->slots[0].scratch.is_busy = false;
	memset(first->memory->homes, 0, sizeof first->memory->homes);
	EXPECT_ANSWER("");
	stub_fire(in_first, 7, 0);
	EXPECT_ANSWER("7: 1\n");
}

Test(stub_merge, pairs_overlapping_spans_by_their_ids)
{
	const void *begin, *end;
	int sites[2];

	tested = MACHINE({ .kind = QUESTION_LATENCY, .fields = "id % 2" });
	sites[0] = machine_site(tested, "begin", "long id");
	sites[1] = machine_site(tested, "end", "long id");
	begin = stub_thunk(first = stub_start(true), sites[0]);
	end = stub_thunk(first, sites[1]);
	stub_fire(begin, 1000, 0);
	for (int id = 1000; id < 1200; id++) {
		stub_fire(begin, id + 1, 0);
		stub_fire(end, id, 0);
	}
	machine_end_interval(tested);
	cr_expect_eq(occurrences(": 100 sum", machine_answer(tested, 0)), 2, "%s",
		     machine_answer(tested, 0));
	cr_expect_eq(machine_totals(tested, 0).unmatched_starts, 1);
}

Test(stub_merge, loses_only_the_hits_of_a_damaged_window, .init = cr_redirect_stderr)
{
	struct totals totals;

	start("int n", (struct ask){ 0 });
	fire_in_turns(6);
	memset(window_at(first->window,
			 tested_stubs->layout.chunks +
				 (size_t)tested_stubs->layout.first_own_chunk * CHUNK_SIZE),
	       0x11, sizeof(uint32_t));
	stubs_remove(tested_stubs, first->window);
	EXPECT_ANSWER("1\n2\n4\n5\n");
	totals = machine_totals(tested, 0);
	cr_expect_eq(totals.hits, 6);
	cr_expect_eq(totals_lost(&totals), 2);
}

static void expect_own_header(void *count, const void *bytes, size_t size)
{
	const struct record *record = bytes;

	cr_expect_eq(size, sizeof *record + sizeof(uint64_t));
	cr_expect_eq(record->pid, (uint32_t)getpid());
	cr_expect(record->time_ns >= tested_stubs->start_ns && record->time_ns <= clock_now_ns());
	++*(int *)count;
}

Test(stub_merge, checks_records_that_follow_sound_ones, .init = cr_redirect_stderr)
{
	struct {
		struct ring_entry entry;
		struct record record;
		uint64_t number;
	} * sent;
	int count = 0;

	start("int n", (struct ask){ 0 });
	for (int i = 0; i < 6; i++)
		stub_fire(in_first, i, 0);
	sent = window_at(first->window,
			 tested_stubs->layout.chunks +
				 (size_t)tested_stubs->layout.first_own_chunk * CHUNK_SIZE);
	sent[1].record.pid = 1;
	sent[2].record.time_ns = 0;
	sent[3].record.time_ns = NEVER;
	sent[4].entry.size -= sizeof sent->number;
	machine_backend(tested)->ops->drain(machine_backend(tested), expect_own_header, &count);
	cr_expect_eq(count, 4);
}

// Changes a few of the bytes that are not 0, or of their neighbours.
static void scramble(unsigned *seed, uint8_t *bytes, size_t size)
{
	for (int i = rand_r(seed) % 3; i; i--) {
		size_t at = rand_r(seed) % size;

		while (at < size - 1 && !bytes[at])
			at++;
		at = MIN(at + rand_r(seed) % 4, size - 1);
		bytes[at] = rand_r(seed) % 2 ? rand_r(seed) : bytes[at] + 1;
	}
}

static void scramble_window(unsigned *seed, const struct stub_copy *copy)
{
	const struct window_layout *layout = &tested_stubs->layout;
	struct window_memory *memory = copy->memory;
	struct {
		void *start;
		size_t size;
	} parts[] = {
		{ window_at(copy->window,
			    layout->chunks + (size_t)layout->first_own_chunk * CHUNK_SIZE),
		  2048 },
		{ window_at(copy->window, layout->rows),
		  tested_stubs->sizing.table_rows ? FRONT_ROWS_MAX * sizeof(struct front_row) : 1 },
		{ window_at(copy->window, layout->counters), sizeof(struct counters) },
		{ &memory->pool, sizeof memory->pool },
		{ &memory->slots[0].published, sizeof memory->slots[0].published },
		{ memory->run_control.stems, sizeof(struct stem) },
	};

	scramble(seed, parts[0].start, parts[0].size);
	for (size_t i = 1; i < LENGTH(parts); i++)
		if (rand_r(seed) % 3 == 0)
			scramble(seed, parts[i].start, parts[i].size);
}

// The sanitized build finds any read past a record, and the timeout any loop.
Test(stub_merge, survives_whatever_a_window_holds, .init = cr_redirect_stderr)
{
	static const struct ask asks[] = {
		{ .probe = "begin" },
		{ .probe = "begin", .fields = "id" },
		{ .kind = QUESTION_HIST, .probe = "begin", .fields = "text", .value = "id - 3" },
		{ .kind = QUESTION_COUNT, .probe = "begin", .value = "id", .more_sums = "id, -id" },
		{ .kind = QUESTION_LATENCY, .fields = "text, end.id" },
		{ .kind = QUESTION_LATENCY, .is_flow = true },
		{ .probe = "end", .during = "begin..end", .fields = "outer.text, id" },
	};
	unsigned seed = 1;

	for (size_t round = 0; round < 60 * LENGTH(asks); round++) {
		struct ask ask = asks[round % LENGTH(asks)];
		const void *thunks[2];
		int sites[2];

		ask.keys_max = 64;
		ask.string_max = 64;
		stub_stop();
		tested = machine_new(&ask, 1);
		sites[0] = machine_site(tested, "begin", "long id, char *text");
		sites[1] = ask.probe && !ask.during ? sites[0]
						    : machine_site(tested, "end", "long id");
		first = stub_start(true);
		for (int i = 0; i < 2; i++)
			thunks[i] = stub_thunk(first, sites[i]);
		for (int i = 0; i < 24; i++)
			stub_fire(thunks[i % 4 / 2], i / 4 * 2 + i % 2, (uint64_t) "some text");
		scramble_window(&seed, first);
		if (round / LENGTH(asks) % 2)
			stubs_remove(tested_stubs, first->window);
		machine_end_interval(tested);
		cr_assert_lt(machine_totals(tested, 0).hits, 16 * COUNT_MAX);
	}
}

static const char *obstacle_for(struct ask ask, bool is_in_our_namespaces)
{
	stub_stop();
	site = START("int n", ask);
	stub_start(false);
	return stubs_site_obstacle(tested_stubs, machine_plan(tested)->steps.items + site,
				   is_in_our_namespaces)
		       ?: "none";
}

Test(stub_merge, says_why_it_cannot_serve_a_site)
{
	struct ask by_pid = { .kind = QUESTION_COUNT, .fields = "pid" };
	struct ask by_tid = { .kind = QUESTION_COUNT, .fields = "tid" };

	cr_expect_str_eq(obstacle_for(by_tid, true), "none");
	cr_expect_str_eq(obstacle_for(by_pid, false), "none");
	cr_expect(strstr(obstacle_for(by_tid, false), "namespaces"));
	cr_expect(strstr(obstacle_for((struct ask){ .has_stack = true }, true), "stack"));
	by_tid.limit = 5;
	cr_expect(strstr(obstacle_for(by_tid, true), "-n"));
}
#endif
