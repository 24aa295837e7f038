// Pairs each END with the latest open START of its thread or key.
//
// The innermost START is stored under the pair's hash. One that a nested START displaces waits
// under {its id, 0}, and further pieces of its record under {its id, 1...}.
#pragma once

#include "bpf/handler/state.h"

enum { CLAIM_TRIES = 4096, SPAN_HEAD = __builtin_offsetof(struct span, record) };

struct span_key {
	__u64 id, piece;
};

// On the stack, as Linux 6.1 takes no key from behind a function's argument.
#define PAIR_KEY(slot) (&(struct span_key){ (slot)->pair[0], (slot)->pair[1] })

static __always_inline __u64 piece_size(void)
{
	return at_most(settings.span_piece_size, SPAN_PIECE_MAX);
}

static __always_inline __u32 further_pieces(__u32 size)
{
	return (size + SPAN_HEAD - 1) / piece_size();
}

static __always_inline void *piece_in_record(const struct work *work, __u32 index)
{
	return record_at(work, (index + 1) * piece_size() - SPAN_HEAD);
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
		slot->span.outer_id = open->id;
		bpf_map_update_elem(&spans, &(struct span_key){ open->id, 0 }, open, BPF_ANY);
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
	bpf_probe_read_kernel(span->record, at_most(piece_size() - SPAN_HEAD, sizeof span->record),
			      work.record);
	bpf_loop(further_pieces(span->size), store_piece, &work, 0);
	slot->at = 1;
	bpf_loop(CLAIM_TRIES, try_push, &work, 0);
	return slot->at ? FATE_SPAN_DROPPED : slot->fate;
}

enum { POP_BUSY, POP_NOTHING_OPEN, POP_DONE, POP_INCOMPLETE };

// Moves the innermost START to slot->span, and says in slot->at how that went.
static long try_pop(__u32 round, struct work *work)
{
	struct slot *slot = work->slot;
	struct span *open = bpf_map_lookup_elem(&spans, PAIR_KEY(slot)), *outer;
	struct span_key outer_key = {};

	(void)round;
	if (!open) {
		slot->at = POP_NOTHING_OPEN;
		return LOOP_DONE;
	}
	if (!claim(slot, open))
		return LOOP_ON;
	bpf_probe_read_kernel(&slot->span, piece_size(), open);
	outer_key.id = slot->span.outer_id;
	outer = outer_key.id ? bpf_map_lookup_elem(&spans, &outer_key) : NULL;
	if (outer) {
		overwrite_and_release(open, outer);
		bpf_map_delete_elem(&spans, &outer_key);
	} else {
		bpf_map_delete_elem(&spans, PAIR_KEY(slot));
	}
	slot->at = POP_DONE;
	return LOOP_DONE;
}

static long fetch_piece(__u32 index, struct work *work)
{
	struct span_key key = { work->slot->span.id, index + 1 };
	void *piece = bpf_map_lookup_elem(&spans, &key);

	if (piece)
		bpf_probe_read_kernel(piece_in_record(work, index), piece_size(), piece);
	if (bpf_map_delete_elem(&spans, &key))
		work->slot->at = POP_INCOMPLETE;
	return LOOP_ON;
}

// With FATE_DELIVERED, the record is the START's again, and the result is the duration.
__noinline int close_span(struct slot *slot, __u64 end_ns)
{
	struct work work;
	__u64 start_ns;

	if (!settings.pairs || !work_in(&work, slot))
		return FATE_NO_SLOT;
	slot->at = POP_BUSY;
	bpf_loop(CLAIM_TRIES, try_pop, &work, 0);
	if (slot->at == POP_BUSY)
		return FATE_SPAN_DROPPED;
	if (slot->at == POP_NOTHING_OPEN) {
		slot->unmatched_ends++;
		return FATE_FILTERED;
	}
	slot->pairs++;
	if (!slot->span.size)
		return FATE_FILTERED;
	bpf_probe_read_kernel(work.record,
			      at_most(piece_size() - SPAN_HEAD, sizeof slot->span.record),
			      slot->span.record);
	bpf_loop(further_pieces(slot->span.size), fetch_piece, &work, 0);
	if (slot->at == POP_INCOMPLETE)
		return FATE_SPAN_DROPPED;
	slot->cursor = slot->span.size;
	slot->hash[0] = slot->span.hash[0];
	slot->hash[1] = slot->span.hash[1];
	// With a key, another CPU can open a span after we have read the clock.
	start_ns = at_most(((struct record *)work.record)->time_ns, end_ns);
	slot->registers[REGISTER_RESULT] = end_ns - start_ns;
	return end_ns - start_ns < settings.over_ns ? FATE_FILTERED : FATE_DELIVERED;
}
