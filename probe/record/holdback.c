#include "record/holdback.h"

#include "common/clock.h"

#define GUESS_WAIT_NS (30 * NS_PER_MS)
#define DISPUTE_WAIT_NS NS_PER_S
enum { GUESS_RECORDS_MAX = 4096, HELD_BYTES_MAX = 8 << 20 };

static void wait_for(struct holdback *holdback, uint64_t wait_ns)
{
	if (holdback->is_timed)
		holdback->due_ns =
			(holdback->replayed_ns ? *holdback->replayed_ns : clock_now_ns()) + wait_ns;
}

static void hold(struct holdback *holdback, const void *record, size_t size,
		 const struct stack *stack)
{
	vec_push(&holdback->records, (struct held_record){ xmemdup(record, size), size, stack });
	holdback->bytes += size;
}

static void pass_on(struct holdback *holdback, struct hit *hit, size_t record_size)
{
	uint16_t rules = hit->rules;

	if (!rules || disputes_accept(&holdback->disputes, hit->schema->stem, rules))
		holdback->handler(holdback->context, hit, record_size);
}

void holdback_take_hit(struct holdback *holdback, struct hit *hit, size_t record_size)
{
	if (!hit->awaits_guess && !holdback->records.count) {
		pass_on(holdback, hit, record_size);
		return;
	}
	if (!holdback->records.count)
		wait_for(holdback, GUESS_WAIT_NS);
	guesses_observe(&holdback->guesses, hit);
	hold(holdback, hit->bytes, record_size, hit->stack);
	if (holdback->bytes >= HELD_BYTES_MAX ||
	    (!holdback->has_dispute && holdback->records.count >= GUESS_RECORDS_MAX))
		holdback_release(holdback);
}

void holdback_take_dispute(struct holdback *holdback, const struct dispute *dispute)
{
	if (holdback->bytes >= HELD_BYTES_MAX)
		holdback_release(holdback);
	if (!holdback->has_dispute)
		wait_for(holdback, DISPUTE_WAIT_NS);
	holdback->has_dispute = true;
	hold(holdback, dispute, sizeof *dispute, NULL);
}

void holdback_release(struct holdback *holdback)
{
	guesses_decide(&holdback->guesses);
	if (holdback->has_dispute)
		disputes_choose_rules(&holdback->disputes);
	vec_each(held, &holdback->records) {
		const struct dispute *dispute = held->record;
		struct hit hit;

		if (dispute->schema == SCHEMA_DISPUTE) {
			disputes_settle(&holdback->disputes, dispute);
		} else {
			hit_decode(&hit, holdback->decoder, held->record);
			hit_drop_guesses(&hit);
			hit.stack = held->stack;
			pass_on(holdback, &hit, held->size);
		}
		free(held->record);
	}
	vec_free(&holdback->records);
	holdback->bytes = 0;
	holdback->has_dispute = false;
	holdback->due_ns = NEVER;
}
