// How an open span is stored: in pieces of one size, of which the first starts with a struct span.
//
// The innermost START is stored under scratch->pairing.key. One that a nested START displaces is
// moved to {its id, 0}. The further pieces of a long record are under {its id, 1...}.
//
// To add and delete an entry costs more than all else in a span. So now and then, the entry of a
// thread's last span is kept for good, with an id of 0 while it is empty. Keeping all would fill
// the map with those of threads that have exited.
#pragma once

#include "bpf/machine/state.h"

// On the stack, as Linux 6.1 takes no key from behind a function's argument.
#define PAIR_KEY(scratch) \
	(&(struct span_key){ (scratch)->pairing.key.id, (scratch)->pairing.key.piece })

#define THREAD_KEY(scratch, stem) \
	(&(struct span_key){ (__u64)(stem) << 32 | owner_of(scratch), ~owner_start_of(scratch) })

static __always_inline __u32 owner_of(const struct scratch *scratch)
{
	return any_question_needs(FEATURE_CALLS) ? scratch->call.owner : scratch->tid;
}

static __always_inline __u64 owner_start_of(const struct scratch *scratch)
{
	return any_question_needs(FEATURE_CALLS) ? scratch->call.owner_start
						 : scratch->thread_start;
}

enum { SPANS_FOR_EACH_KEPT_ENTRY = 256, SPAN_ID_SHIFT = 16 };

static __always_inline struct span *find_open(const struct scratch *scratch,
					      const struct span_key *key)
{
	struct span *span = span_find(scratch, key);

	return span && span->id ? span : NULL;
}

// For the last span under a key.
static __always_inline void empty_entry(const struct scratch *scratch, struct span *span,
					const struct span_key *key)
{
	if (plan_needs(scratch, FEATURE_PAIR_IN_THREAD) && key->piece &&
	    !plan_needs(scratch, FEATURE_CALLS) &&
	    (span->is_kept || !((span->id >> SPAN_ID_SHIFT) % SPANS_FOR_EACH_KEPT_ENTRY))) {
		span->is_kept = true;
		span->id = 0;
	} else {
		span_delete(scratch, key);
	}
}

static __always_inline __u64 piece_size(void)
{
	return at_most(settings.span_piece_size, SPAN_PIECE_MAX);
}

static __always_inline __u64 head_size(void)
{
	return settings.span_head_size;
}

static __always_inline __u64 first_piece_size(void)
{
	return at_most(piece_size() - head_size(), SPAN_RECORD_MAX);
}

static __always_inline __u32 further_pieces(__u32 size)
{
	return (size + head_size() - 1) / piece_size();
}

static __always_inline void *piece_in_record(const struct work *work, __u32 start, __u32 index)
{
	return record_at(work, start + (index + 1) * piece_size() - head_size());
}

static __always_inline struct span *outer_of(const struct scratch *scratch, const struct span *span)
{
	return span->outer_id ? span_find(scratch, &(struct span_key){ span->outer_id, 0 }) : NULL;
}

static long fetch_piece(__u32 index, struct work *work)
{
	struct scratch *scratch = work->scratch;
	struct span_key key = { scratch->pairing.span.id, index + 1 };
	void *piece = span_find(scratch, &key);

	if (piece)
		copy_bytes(piece_in_record(work, scratch->pairing.section_start, index),
			   piece_size(), piece);
	if (!piece || (!scratch->pairing.keeps_pieces && !span_delete(scratch, &key)))
		scratch->pairing.access = SPAN_MISSING;
	return LOOP_ON;
}

// Puts the record of scratch->pairing.span at its section_start. Fails if a piece has been evicted.
static __always_inline bool restore_record(struct work *work)
{
	struct pairing *pairing = &work->scratch->pairing;

	copy_bytes(record_at(work, pairing->section_start), first_piece_size(),
		   (void *)&pairing->span + head_size());
	pairing->access = SPAN_DONE;
	if (further_pieces(pairing->span.size))
		loop(further_pieces(pairing->span.size), fetch_piece, work);
	work->scratch->cursor = pairing->section_start + pairing->span.size;
	return pairing->access == SPAN_DONE;
}
