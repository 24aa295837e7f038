// Bare hits make the same bytes as the hits that they stand for.
#include "common/clock.h"
#include "recording/hit_encoder.h"

#include <criterion/criterion.h>

enum { THREADS = 4, SITES = 3, WORDS = 2 + SITES, BATCH_MAX = 300 };

static unsigned seed = 1;

static uint64_t some_number(void)
{
	return rand_r(&seed) % 2 ? 7 : (uint64_t)-rand_r(&seed) << rand_r(&seed) % 40;
}

// Some have one tid, and some one place in the encoder's cache.
static struct bare_thread some_thread(void)
{
	return (struct bare_thread){ .thread = { .pid = 1,
						 .tid = 1 + rand_r(&seed) % 4 * 512,
						 .uid = rand_r(&seed) % 9 == 0,
						 .comm = "name" },
				     .cpu = rand_r(&seed) % 2 * 200 };
}

static void add_as_usual(struct hit_encoder *encoder, const struct bare_hit *bare, uint32_t flags)
{
	struct recorded_thread thread = bare->thread->thread;

	thread.stack_pointer = bare->words[0];
	hit_encoder_add(encoder, &(struct recorded_site){ .values.count = bare->number_count },
			&(struct recorded_hit){ .site = bare->site,
						.cpu = bare->thread->cpu,
						.time_ns = bare->time_ns,
						.address = bare->words[1],
						.thread = &thread,
						.flags = flags,
						.numbers = (const uint64_t *)bare->words + 2 });
}

static void expect_same_block(struct hit_encoder *usual, struct hit_encoder *bare)
{
	struct block blocks[2] = { 0 };
	struct wire expected = hit_encoder_finish(usual, &blocks[0]);
	struct wire found = hit_encoder_finish(bare, &blocks[1]);

	cr_assert_eq(wire_size(&found), wire_size(&expected));
	cr_assert_arr_eq(found.at, expected.at, wire_size(&expected));
	cr_assert_eq(blocks[1].hit_count, blocks[0].hit_count);
	cr_assert_eq(blocks[1].first_ns, blocks[0].first_ns);
	cr_assert_eq(blocks[1].last_ns, blocks[0].last_ns);
}

Test(hit_encoder, bare_hits_make_the_usual_bytes)
{
	struct hit_encoder *usual = hit_encoder_new(), *bare = hit_encoder_new();
	struct bare_thread threads[THREADS];
	struct bare_hit hits[BATCH_MAX];
	uint64_t words[BATCH_MAX][WORDS], time_ns = NS_PER_S;

	for (int batch = 0; batch < 400; batch++) {
		size_t count = 1 + rand_r(&seed) % BATCH_MAX, added;
		uint32_t flags = batch % 7 ? 0 : HIT_FOLLOWS_GAP;
		uint64_t due_ns = batch % 5 ? NEVER : time_ns + 2000;

		for (size_t i = 0; i < THREADS; i++)
			threads[i] = some_thread();
		for (size_t i = 0; i < count; i++) {
			uint32_t site = rand_r(&seed) % SITES;

			for (size_t word = 0; word < WORDS; word++)
				words[i][word] = some_number();
			hits[i] = (struct bare_hit){ &threads[rand_r(&seed) % THREADS],
						     time_ns += rand_r(&seed) % 200 - 20, site * 20,
						     site, words[i] };
		}
		added = hit_encoder_add_bare(bare, hits, count, flags, due_ns);
		cr_assert(added == count || hits[added].time_ns >= due_ns ||
			  hit_encoder_is_full(bare));
		for (size_t i = 0; i < added; i++) {
			cr_assert(!i || hits[i].time_ns < due_ns);
			add_as_usual(usual, &hits[i], flags);
		}
		if (hit_encoder_is_full(bare))
			expect_same_block(usual, bare);
	}
	expect_same_block(usual, bare);
	hit_encoder_free(usual);
	hit_encoder_free(bare);
}
