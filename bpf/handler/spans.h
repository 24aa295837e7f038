// Keeps the open STARTs of each thread or key in a stack, and gives them back.
//
// The innermost START is stored under the pair's hash. One that a nested START displaces waits
// under {its id, 0}, and further pieces of its record under {its id, 1...}.
#pragma once

#include "bpf/handler/state.h"

enum { CLAIM_TRIES = 4096 };

// On the stack, as Linux 6.1 takes no key from behind a function's argument.
#define PAIR_KEY(slot) (&(struct span_key){ (slot)->pair[0], (slot)->pair[1] })

static __always_inline __u64 piece_size(void)
{
	return at_most(settings.span_piece_size, SPAN_PIECE_MAX);
}

static __always_inline __u64 head_size(void)
{
	return SPAN_HEAD(settings.pairs_by_key);
}

static __always_inline __u64 first_piece_size(void)
{
	return at_most(piece_size() - head_size(), SPAN_RECORD_MAX);
}

static __always_inline __u32 further_pieces(__u32 size)
{
	return (size + head_size() - 1) / piece_size();
}

static __always_inline void *piece_in_record(const struct work *work, __u32 index)
{
	return record_at(work, (index + 1) * piece_size() - head_size());
}

static __always_inline struct span *outer_of(const struct span *span)
{
	return span->outer_id ? bpf_map_lookup_elem(&spans, &(struct span_key){ span->outer_id, 0 })
			      : NULL;
}

// Threads may share a key, so whoever changes its innermost START claims that first.
static __always_inline bool claim(struct slot *slot, struct span *span)
{
	if (!settings.pairs_by_key)
		return true;
	if (__sync_lock_test_and_set(&span->is_claimed, true))
		return false;
	// The map reuses an element as soon as it is deleted.
	if (bpf_map_lookup_elem(&spans, PAIR_KEY(slot)) == span)
		return true;
	span->is_claimed = false;
	return false;
}

static __always_inline void overwrite_and_release(struct span *span, const struct span *with)
{
	bpf_probe_read_kernel(&span->size, piece_size() - sizeof span->is_claimed, &with->size);
	__sync_lock_test_and_set(&span->is_claimed, false);
}

// Takes out the span that is stored under the key. Returns whether its outer one took its place.
static __always_inline bool unlink_span(struct span *span, const struct span_key *key)
{
	struct span_key outer_key = { span->outer_id, 0 };
	struct span *outer = outer_of(span);

	if (outer)
		overwrite_and_release(span, outer);
	bpf_map_delete_elem(&spans, outer ? &outer_key : key);
	return outer;
}

// Says that STARTs inside this span's outer one were forgotten, so nesting cannot find its END.
static __always_inline void doubt_outer(const struct span *span)
{
	struct span *outer = outer_of(span);

	if (outer)
		outer->place.is_in_doubt = true;
}

// Whether a new START of this thread takes the innermost one's place. Past a depth that only
// abandoned STARTs reach, it does unless that is a caller's; else they would fill the map, and
// evict the spans that are still running.
static __always_inline bool replaces(struct slot *slot, const struct span *open)
{
	bool is_closed = !(open->place.open_rules & rules_in_force(stem_of(slot)));
	bool is_excess = open->place.depth >= settings.span_depth_max &&
			 slot->place.frame >= open->place.frame;

	if (is_excess && !is_closed)
		doubt_outer(open);
	slot->span.place.depth = open->place.depth + !(is_closed || is_excess);
	return is_closed || is_excess;
}

static long store_piece(__u32 index, struct work *work)
{
	struct span_key key = { work->slot->span.id, index + 1 };

	bpf_map_update_elem(&spans, &key, piece_in_record(work, index), BPF_ANY);
	return LOOP_ON;
}

// Clears slot->at once the START is stored.
static long try_push(__u32 round, struct work *work)
{
	struct slot *slot = work->slot;
	struct span *open = bpf_map_lookup_elem(&spans, PAIR_KEY(slot));

	(void)round;
	if (!open) {
		struct slot *in_map = array_item(&slots, slot->index); // likewise for the value

		if (!in_map ||
		    bpf_map_update_elem(&spans, PAIR_KEY(slot), &in_map->span, BPF_NOEXIST))
			return LOOP_ON;
	} else if (claim(slot, open)) {
		slot->span.outer_id = open->outer_id;
		if (!pairs_in_thread() || !replaces(slot, open)) {
			slot->span.outer_id = open->id;
			bpf_map_update_elem(&spans, &(struct span_key){ open->id, 0 }, open,
					    BPF_ANY);
		}
		overwrite_and_release(open, &slot->span);
	} else {
		return LOOP_ON;
	}
	slot->at = 0;
	return LOOP_DONE;
}

// A START that is not to be delivered is stored all the same, to consume its own END.
__noinline int open_span(struct slot *slot)
{
	struct span *span;
	struct work work;

	if (!settings.pairs || !work_in(&work, slot))
		return FATE_NO_SLOT;
	span = &slot->span;
	span->is_claimed = false;
	span->size = slot->fate == FATE_DELIVERED ? slot->cursor : 0;
	span->id = ++slot->starts << 16 | slot->index;
	span->outer_id = 0;
	span->hash[0] = slot->hash[0];
	span->hash[1] = slot->hash[1];
	if (pairs_in_thread())
		span->place = slot->place;
	bpf_probe_read_kernel((void *)span + head_size(), first_piece_size(), work.record);
	bpf_loop(further_pieces(span->size), store_piece, &work, 0);
	slot->at = 1;
	bpf_loop(CLAIM_TRIES, try_push, &work, 0);
	if (slot->at)
		return FATE_SPAN_DROPPED;
	return slot->fate == FATE_DELIVERED ? FATE_STARTED : slot->fate;
}

// Sets slot->at if the piece has been evicted. In a dispute, another rule may still want it.
static long fetch_piece(__u32 index, struct work *work)
{
	struct span_key key = { work->slot->span.id, index + 1 };
	void *piece = bpf_map_lookup_elem(&spans, &key);
	bool is_wanted = pairs_in_thread() && work->slot->search.find_count;

	if (piece)
		bpf_probe_read_kernel(piece_in_record(work, index), piece_size(), piece);
	if (!piece || (!is_wanted && bpf_map_delete_elem(&spans, &key)))
		work->slot->at = 1;
	return LOOP_ON;
}

// With FATE_DELIVERED, the record is that of slot->span again, and the result is the duration.
__noinline int resume_span(struct slot *slot)
{
	struct work work;
	__u64 duration;

	if (!settings.pairs || !work_in(&work, slot))
		return FATE_NO_SLOT;
	if (!slot->span.size)
		return FATE_FILTERED;
	bpf_probe_read_kernel(work.record, first_piece_size(), (void *)&slot->span + head_size());
	slot->at = 0;
	bpf_loop(further_pieces(slot->span.size), fetch_piece, &work, 0);
	if (slot->at)
		return FATE_SPAN_DROPPED;
	slot->cursor = slot->span.size;
	slot->hash[0] = slot->span.hash[0];
	slot->hash[1] = slot->span.hash[1];
	// With a key, another CPU can open a span after we have read the clock.
	duration = slot->now_ns - at_most(((struct record *)work.record)->time_ns, slot->now_ns);
	slot->registers[REGISTER_RESULT] = duration;
	return duration < settings.over_ns ? FATE_FILTERED : FATE_DELIVERED;
}

enum { POP_BUSY, POP_NOTHING_OPEN, POP_DONE };

// Moves the innermost START to slot->span, and says in slot->at how that went.
static long try_pop(__u32 round, struct slot **place)
{
	struct slot *slot = *place;
	struct span_key key = *PAIR_KEY(slot);
	struct span *open = bpf_map_lookup_elem(&spans, &key);

	(void)round;
	if (!open) {
		slot->at = POP_NOTHING_OPEN;
		return LOOP_DONE;
	}
	if (!claim(slot, open))
		return LOOP_ON;
	bpf_probe_read_kernel(&slot->span, piece_size(), open);
	unlink_span(open, &key);
	slot->at = POP_DONE;
	return LOOP_DONE;
}

static __always_inline enum fate leave_unmatched(struct slot *slot)
{
	slot->unmatched_ends++;
	return FATE_FILTERED;
}

__noinline int close_span_by_key(struct slot *slot)
{
	if (!settings.pairs_by_key || !slot)
		return FATE_NO_SLOT;
	slot->at = POP_BUSY;
	bpf_loop(CLAIM_TRIES, try_pop, &(struct slot *){ slot }, 0);
	if (slot->at == POP_BUSY)
		return FATE_SPAN_DROPPED;
	if (slot->at == POP_NOTHING_OPEN)
		return leave_unmatched(slot);
	slot->pairs++;
	return resume_span(slot);
}
