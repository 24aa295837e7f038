// A recording of numbers comes from the stub as bare hits, which the reader does not trust either.
#ifdef __x86_64__
#include "common/clock.h"
#include "stub_fixture.h"

#include <criterion/criterion.h>
#include <criterion/redirect.h>
#include <sched.h>

TestSuite(stub_bare, .fini = stub_stop);

enum { HITS_MAX = 4000 };

static struct {
	struct taken_hit {
		uint64_t number, time_ns;
		uint32_t pid, tid, cpu;
		bool is_bare;
	} hits[HITS_MAX];
	size_t count, bare_count;
} taken;

static int site;
static struct stub_copy *copy;
static const void *thunk;

static void take_record(void *context, const void *bytes, size_t size)
{
	const struct record *record = bytes;
	const struct record_thread *thread = bytes + size - record_thread_size(false, false);

	(void)context;
	taken.hits[taken.count++ % HITS_MAX] = (struct taken_hit){ *(const uint64_t *)(record + 1),
								   record->time_ns,
								   record->pid,
								   record->tid,
								   thread->cpu,
								   false };
}

static void take_bare_hits(void *context, struct bare_hit *hits, size_t count)
{
	(void)context;
	for (const struct bare_hit *hit = hits; hit < hits + count; hit++) {
		cr_assert_eq(hit->site, 0);
		cr_assert_eq(hit->number_count, 2);
		taken.hits[taken.count++ % HITS_MAX] =
			(struct taken_hit){ hit->words[2],	     hit->time_ns,
					    hit->thread->thread.pid, hit->thread->thread.tid,
					    hit->thread->cpu,	     true };
	}
	taken.bare_count += count;
}

static void start(const char *declarations, const char *filter)
{
	stub_stop();
	site = START(declarations, { .is_recorded = true, .filter = filter });
	thunk = stub_thunk(copy = stub_start(false), site);
	machine_backend(tested)->take_bare_hits = take_bare_hits;
	// There is no hook here, and nothing that it would have to tell.
	copy->memory->permit_span = NS_PER_S;
}

static size_t drain(void)
{
	taken.count = taken.bare_count = 0;
	machine_backend(tested)->ops->drain(machine_backend(tested), take_record, NULL);
	return taken.count;
}

static struct ring_entry *first_entry(void)
{
	return window_at(copy->window,
			 tested_stubs->layout.chunks +
				 (size_t)tested_stubs->layout.first_own_chunk * CHUNK_SIZE);
}

// The thread comes first.
static struct ring_entry *entry_of_hit(size_t index)
{
	return (void *)first_entry() + ENTRY_ROOM(sizeof(struct sent_thread)) +
	       index * ENTRY_ROOM(BARE_HIT_SIZE(2));
}

Test(stub_bare, keeps_its_hits_in_order_with_all_others)
{
	enum { OTHER_PID = 4000000 };
	const void *in_other;

	start("short n, long unused", NULL);
	in_other = stub_thunk(stub_add_copy(OTHER_PID), site);
	for (int i = 0; i < HITS_MAX; i++) {
		tested->hit.time_ns = clock_now_ns();
		if (i % 1000 == 7)
			FIRE(tested, site, -i);
		else
			stub_fire(i > 3000 && i % 2 ? in_other : thunk, -i, 0);
	}
	cr_assert_eq(drain(), HITS_MAX);
	cr_expect_gt(taken.bare_count, HITS_MAX * 9 / 10);
	for (int i = 0; i < HITS_MAX; i++) {
		cr_assert_eq((int16_t)taken.hits[i].number, -i);
		if (i % 1000 == 7)
			continue;
		cr_assert_eq(taken.hits[i].pid,
			     (uint32_t)(i > 3000 && i % 2 ? OTHER_PID : getpid()));
		cr_assert_eq(taken.hits[i].tid, (uint32_t)gettid());
	}
	cr_expect_eq(machine_totals(tested, 0).outcomes[OUTCOME_DELIVERED], HITS_MAX);
}

Test(stub_bare, follows_a_thread_to_each_cpu)
{
	cpu_set_t allowed, one;
	size_t count = 0;

	start("long cpu, long unused", NULL);
	sched_getaffinity(0, sizeof allowed, &allowed);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		CPU_ZERO(&one);
		CPU_SET(cpu, &one);
		if (CPU_ISSET(cpu, &allowed) && !sched_setaffinity(0, sizeof one, &one) && ++count)
			stub_fire(thunk, cpu, 0);
	}
	cr_assert_eq(drain(), count);
	for (size_t i = 0; i < count; i++)
		cr_expect_eq(taken.hits[i].cpu, taken.hits[i].number);
}

Test(stub_bare, leaves_texts_and_filters_to_the_machine)
{
	start("long n, char *text", NULL);
	stub_fire(thunk, 1, 0);
	cr_expect(drain() == 1 && !taken.bare_count);
	start("long n, long unused", "n");
	stub_fire(thunk, 0, 0);
	stub_fire(thunk, 1, 0);
	cr_expect(drain() == 1 && !taken.bare_count);
}

Test(stub_bare, counts_what_a_full_ring_loses)
{
	enum { HITS = MACHINE_RING_SIZE / 32 };
	struct totals totals;

	start("long n, long unused", NULL);
	for (int i = 0; i < HITS; i++)
		stub_fire(thunk, i, 0);
	drain();
	totals = machine_totals(tested, 0);
	cr_expect_gt(totals.outcomes[OUTCOME_RING_FULL], 0);
	cr_expect_eq(taken.count + totals.outcomes[OUTCOME_RING_FULL], HITS);
}

Test(stub_bare, lets_no_window_choose_its_pid_or_an_early_time)
{
	start("long n, long unused", NULL);
	stub_fire(thunk, 1, 0);
	((struct sent_thread *)(first_entry() + 1))->pid = 1;
	entry_of_hit(0)->time_ns = 0;
	cr_assert(drain() == 1 && taken.hits->is_bare);
	cr_expect_eq(taken.hits->pid, (uint32_t)getpid());
	cr_expect_eq(taken.hits->time_ns, tested_stubs->start_ns);
}

Test(stub_bare, gives_up_at_an_entry_that_the_stub_cannot_have_made, .init = cr_redirect_stderr)
{
	for (int damage = 0; damage < 5; damage++) {
		struct totals totals;

		start("long n, long unused", NULL);
		drain();
		for (int i = 0; i < 3; i++)
			stub_fire(thunk, i, 0);
		entry_of_hit(2)->size += damage == 0 ? sizeof(uint64_t) : 0;
		entry_of_hit(2)->schema += damage == 1;
		first_entry()->kind = damage == 2 ? ENTRY_DISCARDED : ENTRY_THREAD;
		first_entry()->size -= damage == 3;
		if (damage == 4)
			machine_backend(tested)->take_bare_hits = NULL;
		stubs_remove(tested_stubs, copy->window);
		cr_expect_eq(drain(), damage < 2 ? 2 : 0, "damage %d", damage);
		totals = machine_totals(tested, 0);
		cr_expect_eq(totals_lost(&totals), 3 - taken.count);
	}
}

// The sanitized build finds any read past a record, and the timeout any loop.
Test(stub_bare, survives_whatever_a_window_holds, .init = cr_redirect_stderr)
{
	unsigned seed = 1;

	for (int round = 0; round < 200; round++) {
		uint8_t *bytes;

		start("long n, long unused", NULL);
		for (int i = 0; i < 200; i++)
			stub_fire(thunk, i, 0);
		bytes = (uint8_t *)first_entry();
		for (int i = 0; i < 4; i++)
			bytes[rand_r(&seed) % CHUNK_SIZE] = rand_r(&seed) % 5 << rand_r(&seed) % 6;
		copy->memory->slots[0].published += round % 3 * 8;
		drain();
		for (size_t i = 0; i < MIN(taken.count, HITS_MAX); i++) {
			cr_assert_eq(taken.hits[i].pid, (uint32_t)getpid());
			cr_assert_geq(taken.hits[i].time_ns, tested_stubs->start_ns);
			cr_assert_leq(taken.hits[i].time_ns, clock_now_ns());
		}
	}
}
#endif
