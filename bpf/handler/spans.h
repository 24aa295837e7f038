// Keeps the open STARTs of each thread or key in a stack, and gives them back.
//
// The innermost START is stored under the pair's hash. One that a nested START displaces waits
// under {its id, 0}, and further pieces of its record under {its id, 1...}.
#pragma once

#include "bpf/handler/state.h"

enum { CLAIM_TRIES = 4096 };

// On the stack, as Linux 6.1 takes no key from behind a function's argument.
#define PAIR_KEY(scratch) (&(struct span_key){ (scratch)->pair[0], (scratch)->pair[1] })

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
static __always_inline bool claim(struct scratch *scratch, struct span *span)
{
	if (!plan_needs(scratch, FEATURE_PAIR_BY_KEY))
		return true;
	if (__sync_lock_test_and_set(&span->is_claimed, true))
		return false;
	// The map reuses an element as soon as it is deleted.
	if (bpf_map_lookup_elem(&spans, PAIR_KEY(scratch)) == span)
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
static __always_inline bool replaces(struct scratch *scratch, const struct span *open)
{
	bool is_closed = !(open->place.open_rules & rules_in_force(stem_of(scratch)));
	bool is_excess = open->place.depth >= settings.span_depth_max &&
			 scratch->place.frame >= open->place.frame;

	if (is_excess && !is_closed)
		doubt_outer(open);
	scratch->span.place.depth = open->place.depth + !(is_closed || is_excess);
	return is_closed || is_excess;
}

static long store_piece(__u32 index, struct work *work)
{
	struct span_key key = { work->scratch->span.id, index + 1 };

	bpf_map_update_elem(&spans, &key, piece_in_record(work, index), BPF_ANY);
	return LOOP_ON;
}

// Clears scratch->at once the START is stored.
static long try_push(__u32 round, struct work *work)
{
	struct scratch *scratch = work->scratch;
	struct span *open = bpf_map_lookup_elem(&spans, PAIR_KEY(scratch));

	(void)round;
	if (!open) {
		struct scratch *in_map =
			array_item(&scratches, scratch->index); // likewise for the value

		if (!in_map ||
		    bpf_map_update_elem(&spans, PAIR_KEY(scratch), &in_map->span, BPF_NOEXIST))
			return LOOP_ON;
	} else if (claim(scratch, open)) {
		scratch->span.outer_id = open->outer_id;
		if (!plan_needs(scratch, FEATURE_PAIR_IN_THREAD) || !replaces(scratch, open)) {
			scratch->span.outer_id = open->id;
			bpf_map_update_elem(&spans, &(struct span_key){ open->id, 0 }, open,
					    BPF_ANY);
		}
		overwrite_and_release(open, &scratch->span);
	} else {
		return LOOP_ON;
	}
	scratch->at = 0;
	return LOOP_DONE;
}

// A START that is not to be delivered is stored all the same, to consume its own END.
__noinline int open_span(struct scratch *scratch)
{
	struct span *span;
	struct work work;

	if (!any_question_needs(FEATURE_PAIR) || !work_in(&work, scratch))
		return OUTCOME_NO_SCRATCH;
	span = &scratch->span;
	span->is_claimed = false;
	span->size = scratch->outcome == OUTCOME_DELIVERED ? scratch->cursor : 0;
	span->id = ++scratch->span_count << 16 | scratch->index;
	COUNT(scratch, starts);
	span->outer_id = 0;
	span->hash[0] = scratch->hash[0];
	span->hash[1] = scratch->hash[1];
	if (plan_needs(scratch, FEATURE_PAIR_IN_THREAD))
		span->place = scratch->place;
	bpf_probe_read_kernel((void *)span + head_size(), first_piece_size(), work.record);
	bpf_loop(further_pieces(span->size), store_piece, &work, 0);
	scratch->at = 1;
	bpf_loop(CLAIM_TRIES, try_push, &work, 0);
	if (scratch->at)
		return OUTCOME_SPAN_DROPPED;
	return scratch->outcome == OUTCOME_DELIVERED ? OUTCOME_STARTED : scratch->outcome;
}

// Sets scratch->at if the piece has been evicted. In a dispute, another rule may still want it.
static long fetch_piece(__u32 index, struct work *work)
{
	struct span_key key = { work->scratch->span.id, index + 1 };
	void *piece = bpf_map_lookup_elem(&spans, &key);
	bool is_wanted = plan_needs(work->scratch, FEATURE_PAIR_IN_THREAD) &&
			 work->scratch->search.find_count;

	if (piece)
		bpf_probe_read_kernel(piece_in_record(work, index), piece_size(), piece);
	if (!piece || (!is_wanted && bpf_map_delete_elem(&spans, &key)))
		work->scratch->at = 1;
	return LOOP_ON;
}

// With OUTCOME_DELIVERED, the record is that of scratch->span again, and the result is the
// duration.
__noinline int resume_span(struct scratch *scratch)
{
	struct work work;
	__u64 duration;

	if (!any_question_needs(FEATURE_PAIR) || !work_in(&work, scratch))
		return OUTCOME_NO_SCRATCH;
	if (!scratch->span.size)
		return OUTCOME_FILTERED;
	bpf_probe_read_kernel(work.record, first_piece_size(),
			      (void *)&scratch->span + head_size());
	scratch->at = 0;
	bpf_loop(further_pieces(scratch->span.size), fetch_piece, &work, 0);
	if (scratch->at)
		return OUTCOME_SPAN_DROPPED;
	scratch->cursor = scratch->span.size;
	scratch->hash[0] = scratch->span.hash[0];
	scratch->hash[1] = scratch->span.hash[1];
	// With a key, another CPU can open a span after we have read the clock.
	duration =
		scratch->now_ns - at_most(((struct record *)work.record)->time_ns, scratch->now_ns);
	scratch->registers[REGISTER_RESULT] = duration;
	scratch->is_unknown[REGISTER_RESULT] = false;
	return duration < question_of(scratch)->over_ns ? OUTCOME_FILTERED : OUTCOME_DELIVERED;
}

enum { POP_BUSY, POP_NOTHING_OPEN, POP_DONE };

// Moves the innermost START to scratch->span, and says in scratch->at how that went.
static long try_pop(__u32 round, struct scratch **place)
{
	struct scratch *scratch = *place;
	struct span_key key = *PAIR_KEY(scratch);
	struct span *open = bpf_map_lookup_elem(&spans, &key);

	(void)round;
	if (!open) {
		scratch->at = POP_NOTHING_OPEN;
		return LOOP_DONE;
	}
	if (!claim(scratch, open))
		return LOOP_ON;
	bpf_probe_read_kernel(&scratch->span, piece_size(), open);
	unlink_span(open, &key);
	scratch->at = POP_DONE;
	return LOOP_DONE;
}

static __always_inline enum outcome leave_unmatched(struct scratch *scratch)
{
	COUNT(scratch, unmatched_ends);
	return OUTCOME_FILTERED;
}

__noinline int close_span_by_key(struct scratch *scratch)
{
	if (!any_question_needs(FEATURE_PAIR_BY_KEY) || !scratch)
		return OUTCOME_NO_SCRATCH;
	scratch->at = POP_BUSY;
	bpf_loop(CLAIM_TRIES, try_pop, &(struct scratch *){ scratch }, 0);
	if (scratch->at == POP_BUSY)
		return OUTCOME_SPAN_DROPPED;
	if (scratch->at == POP_NOTHING_OPEN)
		return leave_unmatched(scratch);
	COUNT(scratch, pairs);
	return resume_span(scratch);
}
