// Finds an END's START among those that its thread has open, by the rules of bpf/pairing.h.
#pragma once

#include "bpf/machine/deliver.h"
#include "bpf/machine/keys.h"
#include "bpf/machine/spans.h"

// Once one rule has won, a search can be needed at every END, so it is kept short.
enum { SEARCH_MAX = 1 << 20, WINNERS_SEARCH_MAX = 1024, FRAME_OFFSET_MAX = 4096 };

// It has no branch, as that would multiply the verifier's work.
static __always_inline __u32 is_equal(__u64 a, __u64 b)
{
	__u64 difference = a ^ b, negated = -difference;

	barrier_var(negated);
	return ((difference | negated) >> 63) ^ 1;
}

// The rules by which the START and the END fit. If either lacks the argument that a rule compares,
// that rule counts as fitting.
static __always_inline __u32 fitting_rules(const struct span_place *start,
					   const struct span_place *end, const struct stem *stem)
{
	__u32 rules = BY_NESTING;

	UNROLL
	for (int i = 0; i < MARKS; i++) {
		UNROLL
		for (int j = 0; j < MARKS; j++)
			rules |= (is_equal(start->marks[i], end->marks[j]) |
				  (~(start->known_marks >> i & end->known_marks >> j) & 1))
				 << (MARKS * i + j);
	}
	return rules | (is_equal(start->frame + stem->frame_offset, end->frame) |
			is_equal(start->frame, 0) | is_equal(end->frame, 0))
			       << RULE_FRAME;
}

// START and END may fire in two helpers, whose frames differ in size. The first pair that
// leaves no choice shows by how much.
static __always_inline void learn_frame_offset(struct scratch *scratch, const struct span *span)
{
	__u64 offset = scratch->pairing.place.frame - span->place.frame;
	struct stem *stem = stem_of(scratch);
	bool is_only_choice = !span->outer_id && (scratch->pairing.search.wanted &
						  span->place.open_rules & BY_NESTING);

	if (stem->has_frame_offset ||
	    (offset && (!is_only_choice || offset + FRAME_OFFSET_MAX > 2 * FRAME_OFFSET_MAX)))
		return;
	stem->frame_offset = offset;
	stem->has_frame_offset = true;
}

static __always_inline void add_candidate(struct span_search *search, const struct span *span,
					  __u32 rules, __u32 fitting)
{
	search->candidates[at_most(search->candidate_count++, RULE_COUNT - 1)] =
		(struct span_candidate){ search->next, rules };
	search->with_nesting |= rules & BY_NESTING ? rules : 0;
	search->overlapping |= span->place.open_rules & BY_NESTING ? rules : 0;
	search->in_same_frame |= fitting & BY_FRAME ? rules : 0;
}

// Looks at the next span outward. Returns whether the search is over.
SUBPROGRAM int visit_span(struct scratch *scratch)
{
	struct span_search *search;
	struct span_key key;
	__u32 fitting, rules;
	struct span *span;

	if (!any_question_needs(FEATURE_PAIR_IN_THREAD) || !scratch)
		return LOOP_DONE;
	search = &scratch->pairing.search;
	key = search->next;
	if (!(span = find_open(scratch, &key)))
		return LOOP_DONE;
	search->visits++;
	learn_frame_offset(scratch, span);
	fitting = fitting_rules(&span->place, &scratch->pairing.place, stem_of(scratch));
	rules = fitting & search->wanted & span->place.open_rules;
	search->wanted &= ~rules;
	if ((rules & BY_NESTING) && span->place.is_in_doubt) {
		search->doubtful = rules;
		doubt_outer(scratch, span);
	}
	if (rules == search->rules)
		copy_bytes(&scratch->pairing.span, piece_size(), span);
	if (rules == search->rules || !(span->place.open_rules & search->rules)) {
		remove_span(scratch, span, &key);
	} else {
		if (rules)
			add_candidate(search, span, rules, fitting);
		span->place.open_rules &= ~rules;
		search->next = (struct span_key){ span->outer_id, 0 };
	}
	return search->wanted ? LOOP_ON : LOOP_DONE;
}

static long visit_next_span(__u32 round, struct scratch **scratch)
{
	(void)round;
	return visit_span(*scratch) ? LOOP_DONE : LOOP_ON;
}

// Whether an END of this process has lately had the same value for the rule. From now on, one has.
// Each place keeps two hashes. Two statuses that took turns in one would both look like ids.
static __always_inline bool has_ended_before(const struct scratch *scratch, __u32 rule)
{
	__u64 hash[2] = { scratch->pid, scratch->pairing.stem << 8 | rule };
	__u64 *place, seen;
	__u32 tag;

	mix_word(hash, rule == RULE_FRAME
			       ? scratch->pairing.place.frame
			       : scratch->pairing.place.marks[at_most(rule % MARKS, MARKS - 1)]);
	// After one round, some seeds would put all rules in one place.
	mix_word(hash, 0);
	place = &control.ended_values[hash[0] >> 32 & (ENDED_VALUES - 1)];
	seen = *place;
	tag = hash[0];
	if ((__u32)seen == tag)
		return true;
	*place = seen << 32 | tag;
	return seen >> 32 == tag;
}

static long weigh_rule(__u32 rule, struct scratch **place)
{
	enum { VISITS_PER_MISS = 256, SUPPORT_FOR_ONLY_FIND = 4 };
	struct scratch *scratch = *place;
	const struct span_search *search = &scratch->pairing.search;
	struct stem *stem = stem_of(scratch);
	struct evidence *evidence = &stem->evidence[at_most(rule, RULE_NESTING - 1)];
	__u32 bit = 1 << rule, nesting = search->with_nesting ?: search->wanted;
	bool is_repeat;

	if (!(search->rules & ~nesting & bit))
		return LOOP_ON;
	is_repeat = has_ended_before(scratch, rule);
	if (search->wanted & bit) {
		// Long searches count for more, so that a useless rule has a bounded cost.
		evidence->misses += 1 + search->visits / VISITS_PER_MISS;
		evidence->repeats += is_repeat;
	} else if ((search->with_nesting & BY_FRAME) && !(search->in_same_frame & bit)) {
		// A recursive function has returned what another of its calls was given.
		evidence->misses++;
	} else {
		evidence->fresh += !is_repeat;
		if (!search->with_nesting)
			evidence->support += SUPPORT_FOR_ONLY_FIND;
		else if (search->overlapping & bit)
			evidence->support++;
		else
			evidence->stale++;
	}
	if (is_refuted(evidence))
		__sync_fetch_and_or(&stem->refuted, bit);
	else if (evidence_weight(evidence) >= CONCLUSIVE_WEIGHT)
		__sync_val_compare_and_swap(&stem->winner, 0, bit);
	return LOOP_ON;
}

static long send_candidate(__u32 index, struct work *work)
{
	struct scratch *scratch = work->scratch;
	struct span_search *search = &scratch->pairing.search;
	struct span_candidate candidate = search->candidates[at_most(index, RULE_COUNT - 1)];
	struct span *span = span_find(scratch, &candidate.key);
	__u32 outcome = OUTCOME_SPAN_DROPPED;

	if (candidate.rules & search->doubtful)
		return LOOP_ON;
	if (span) {
		copy_bytes(&scratch->pairing.span, piece_size(), span);
		outcome = resume_span(scratch);
	}
	if (outcome == OUTCOME_FILTERED) {
		search->filtered |= candidate.rules;
	} else if (outcome != OUTCOME_DELIVERED) {
		search->dropped |= candidate.rules;
	} else if (is_limited(scratch, scratch->pairing.duration_ns) && !search->is_within_limit &&
		   !(search->is_within_limit = count_toward_limit(scratch))) {
		scratch->outcome = OUTCOME_PAST_LIMIT;
		return LOOP_DONE;
	} else {
		((struct record *)work->record)->rules = candidate.rules;
		if (!emit_record(work, scratch->registers[REGISTER_RESULT], BUCKET_UNCOUNTED))
			search->unsent |= candidate.rules;
	}
	return LOOP_ON;
}

// The dispute's record is reserved first, so that no span is sent without it.
SUBPROGRAM int send_dispute(struct scratch *scratch)
{
	struct span_search *search;
	struct dispute *dispute;
	struct work work;

	if (!any_question_needs(FEATURE_PAIR_IN_THREAD) || !work_in(&work, scratch))
		return OUTCOME_NO_SCRATCH;
	loop(RULE_NESTING, weigh_rule, &(struct scratch *){ scratch });
	if (!may_emit(scratch, sizeof *dispute) || !(dispute = ring_reserve_dispute()))
		return OUTCOME_RING_FULL;
	scratch->outcome = OUTCOME_DISPUTED;
	search = &scratch->pairing.search;
	search->is_within_limit = false;
	search->filtered = search->dropped = search->unsent = 0;
	loop(search->candidate_count, send_candidate, &work);
	*dispute = (struct dispute){ .schema = SCHEMA_DISPUTE,
				     .question = scratch->question,
				     .stem = scratch->pairing.stem,
				     .unmatched = search->wanted,
				     .filtered = search->filtered,
				     .doubtful = search->doubtful,
				     .dropped = search->dropped,
				     .unsent = search->unsent };
	if (scratch->outcome == OUTCOME_DISPUTED)
		ring_submit_dispute(dispute);
	else
		ring_discard_dispute(dispute);
	return scratch->outcome;
}

SUBPROGRAM int close_span_in_thread(struct scratch *scratch)
{
	struct span_search *search;
	__u32 most;

	if (!any_question_needs(FEATURE_PAIR_IN_THREAD) || !scratch)
		return OUTCOME_NO_SCRATCH;
	search = &scratch->pairing.search;
	search->next = *PAIR_KEY(scratch);
	search->wanted = search->rules = rules_in_force(stem_of(scratch));
	search->visits = search->doubtful = 0;
	search->with_nesting = search->overlapping = search->in_same_frame = 0;
	most = search->rules & BY_NESTING ? SEARCH_MAX : WINNERS_SEARCH_MAX;
	if (visit_span(scratch) == LOOP_ON)
		loop(most, visit_next_span, &(struct scratch *){ scratch });
	if (search->candidate_count)
		return send_dispute(scratch);
	if (search->wanted && search->visits <= most)
		return leave_unmatched(scratch);
	COUNT(scratch, pairs);
	return search->wanted || search->doubtful ? OUTCOME_DOUBTFUL : resume_span(scratch);
}
