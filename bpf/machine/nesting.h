// Measures what happens in a thread during a span: the spans nested in it, the parts of
// --breakdown, and its time off the CPU.
//
// The thread has running totals of these. A START copies them, and its END takes the difference, so
// a START that never ends costs the spans around it nothing. The totals are stored like an open
// span, but only while some span needs them. Without an entry they are all 0.
#pragma once

#include "bpf/machine/abandoned.h"
#include "bpf/machine/calls.h"

#define TOTALS_KEY(scratch) THREAD_KEY(scratch, STEM_OF_TOTALS)

static __always_inline struct span *add_totals(const struct scratch *scratch)
{
	span_store(scratch, TOTALS_KEY(scratch), control.empty_piece);
	return span_find(scratch, TOTALS_KEY(scratch));
}

// Most spans never nest, and then cost no look at the totals.
static __always_inline bool may_have_totals(const struct scratch *scratch)
{
	return plan_needs(scratch, FEATURE_NESTING) &&
	       (plan_needs(scratch, FEATURE_DEPTH) || stem_of(scratch)->has_nested);
}

static __always_inline bool has_anything_to_measure(const struct scratch *scratch)
{
	return plan_needs(scratch, FEATURE_CPU) || may_have_totals(scratch);
}

static __always_inline __u32 part_count(void)
{
	return any_question_needs(FEATURE_PARTS) ? at_most(settings.part_count, PARTS_MAX) : 0;
}

// It is unrolled, as Linux 6.1 refuses the loop that clang makes of it.
#define FOR_EACH_PART(i) UNROLL for (__u32(i) = 0; (i) < PARTS_MAX; (i)++) if ((i) < part_count())

// Spans that overlap without nesting, as coroutines do, could otherwise get more than they lasted.
static __always_inline __u64 growth(__u64 now, __u64 before, __u64 most)
{
	__u64 difference = now - before;

	return at_most(difference & ~(__u64)((__s64)difference >> 63), most);
}

// It includes the time so far of a part that has not ended.
static __always_inline __u64 part_sum(const struct part_total *part, __u64 now_ns)
{
	return part->sum_ns + ((now_ns - part->since_ns) & mask_if(part->open_count));
}

// flow holds a tree until its root ends. If that is presumed wrongly, a slow root loses its
// children, so it gets a second to prove itself.
static __always_inline bool has_abandoned_root(const struct scratch *scratch,
					       const struct span *totals)
{
	enum { ROOT_PATIENCE_NS = 1000000000 };

	return plan_needs(scratch, FEATURE_TREES) &&
	       scratch->time_ns - totals->root_start_ns > ROOT_PATIENCE_NS &&
	       presume_abandoned(scratch, &totals->place);
}

// Copies the totals into scratch->pairing.span. Fails if there is no room for them.
SUBPROGRAM int enter_span(struct scratch *scratch)
{
	struct span *span, *totals;

	if (!any_question_needs(FEATURE_NESTING | FEATURE_CPU) || !scratch)
		return false;
	span = &scratch->pairing.span;
	if (plan_needs(scratch, FEATURE_CPU) && !read_off_cpu(&span->off_cpu))
		return false;
	if (!plan_needs(scratch, FEATURE_NESTING))
		return true;
	totals = span_find(scratch, TOTALS_KEY(scratch));
	if (totals && has_abandoned_root(scratch, totals))
		totals->nesting.depth = 0;
	span->nesting = totals ? totals->nesting : (struct nesting){ 0 };
	if (!plan_needs(scratch, FEATURE_DEPTH))
		return true;
	if (!totals && !(totals = add_totals(scratch)))
		return false;
	if (plan_needs(scratch, FEATURE_TREES) && !span->nesting.depth) {
		totals->place = scratch->pairing.place;
		totals->root_start_ns = scratch->time_ns;
	}
	// The start tells this caller from the others at its depth.
	totals->nesting.depth = scratch->time_ns << 32 | (__u32)(span->nesting.depth + 1);
	// A part that is open now is not within this span.
	FOR_EACH_PART(i) {
		span->parts[i] = totals->parts[i];
		totals->parts[i].open_count = 0;
	}
	return true;
}

// Sets the extras of scratch->pairing.span, which has lasted so long. They start as 0.
SUBPROGRAM int measure_span(struct scratch *scratch, __u64 duration)
{
	const struct span *span, *totals;
	struct off_cpu off_cpu;
	__u64 *extras;

	if (!any_question_needs(FEATURE_SPAN_EXTRAS) || !scratch)
		return false;
	span = &scratch->pairing.span;
	extras = scratch->extras;
	if (plan_needs(scratch, FEATURE_CPU)) {
		if (!read_off_cpu(&off_cpu))
			return false;
		extras[EXTRA_SLEEPING] =
			growth(off_cpu.sleeping_ns, span->off_cpu.sleeping_ns, duration);
		extras[EXTRA_RUNNABLE] = growth(off_cpu.runnable_ns, span->off_cpu.runnable_ns,
						duration - extras[EXTRA_SLEEPING]);
	}
	if (!plan_needs(scratch, FEATURE_NESTING))
		return true;
	totals = span_find(scratch, TOTALS_KEY(scratch));
	// A span that has outlasted its root, as a coroutine's may, is a root itself.
	if (plan_needs(scratch, FEATURE_STREAM) && totals)
		extras[EXTRA_DEPTH] = span->nesting.depth;
	if (plan_needs(scratch, FEATURE_STREAM) && owner_of(scratch) != scratch->tid)
		extras[EXTRA_GOROUTINE] = owner_start_of(scratch);
	totals = totals ?: span;
	extras[EXTRA_NESTED] =
		growth(totals->nesting.covered_ns, span->nesting.covered_ns, duration);
	FOR_EACH_PART(i) {
		extras[EXTRA_FIRST_PART + 2 * i] =
			growth(part_sum(&totals->parts[i], scratch->time_ns), span->parts[i].sum_ns,
			       duration);
		extras[EXTRA_FIRST_PART + 2 * i + 1] =
			growth(totals->parts[i].count, span->parts[i].count, ~0ULL);
	}
	return true;
}

// Puts the totals right for the spans around scratch->pairing.span, which is over. A span that is
// not delivered does not count as nested in them.
SUBPROGRAM int leave_span(struct scratch *scratch, int is_delivered)
{
	const struct span *span;
	struct span *totals;

	if (!any_question_needs(FEATURE_NESTING) || !scratch)
		return 0;
	span = &scratch->pairing.span;
	totals = span_find(scratch, TOTALS_KEY(scratch));
	// With one stem, its own stack says whether any span is around this one.
	if (plan_needs(scratch, FEATURE_DEPTH) ? span->size && !span->nesting.depth
					       : !span->outer_id)
		return totals && span_delete(scratch, TOTALS_KEY(scratch));
	if (!totals && !plan_needs(scratch, FEATURE_DEPTH) && span->size)
		totals = add_totals(scratch);
	if (!totals || !span->size)
		return 0;
	// Spans that overlap end in any order.
	if ((__u32)span->nesting.depth < (__u32)totals->nesting.depth)
		totals->nesting.depth = span->nesting.depth;
	if (is_delivered)
		totals->nesting.covered_ns =
			span->nesting.covered_ns + scratch->pairing.duration_ns;
	// A part that was open around the span will count all of the span's time itself.
	FOR_EACH_PART(i) {
		const struct part_total *before = &span->parts[i];
		struct part_total *part = &totals->parts[i];

		part->sum_ns =
			before->sum_ns + ((part_sum(part, scratch->time_ns) - before->sum_ns) &
					  ~mask_if(before->open_count));
		part->since_ns = before->since_ns;
		part->open_count = before->open_count;
	}
	return 0;
}

// A part that is a function has the frame of its outermost call in place of a count, as calls
// within that may be left without a return. The low bits of a frame are free for these.
enum { PART_IS_OPEN = 1, PART_MAY_TAIL_CALL = 2, PART_FLAGS = 3 };

static __always_inline void note_call_of_part(struct scratch *scratch, struct part_total *part,
					      __u32 role)
{
	__u32 height = (__u32)scratch->call.frame - (part->open_count & ~PART_FLAGS);
	bool is_over = part->open_count && height < STACK_REACH;

	if (role != ROLE_START) {
		if (is_over) {
			part->sum_ns += clock_ns() - part->since_ns;
			part->open_count = 0;
		}
		return;
	}
	part->count++;
	// If nothing has shown when the earlier call was left, its time is not known.
	if (part->open_count && (!is_over || (!height && part->open_count & PART_MAY_TAIL_CALL)))
		return;
	part->since_ns = clock_ns();
	part->open_count = (__u32)scratch->call.frame | PART_IS_OPEN |
			   (scratch->call.tag & CALL_HAS_NO_TAIL_CALLS ? 0 : PART_MAY_TAIL_CALL);
}

// The same part inside itself counts each time, but its time only once.
SUBPROGRAM int note_part(struct scratch *scratch, __u32 index, __u32 role)
{
	struct part_total *part;
	struct span *totals;

	if (!any_question_needs(FEATURE_PARTS) || !scratch ||
	    !(totals = span_find(scratch, TOTALS_KEY(scratch))))
		return 0;
	part = &totals->parts[at_most(index, part_count() - 1)];
	if (plan_needs(scratch, FEATURE_CALLS) && scratch->call.flags & FRAME_IS_SPAN) {
		note_call_of_part(scratch, part, role);
	} else if (role == ROLE_START) {
		if (plan_needs(scratch, FEATURE_SINGLE_SPAN))
			part->open_count = 0;
		if (!part->open_count++)
			part->since_ns = clock_ns();
		part->count++;
	} else if (part->open_count && !--part->open_count) {
		part->sum_ns += clock_ns() - part->since_ns;
	}
	return 0;
}
