#include "cli/losses.h"

#include "common/text.h"

#include <inttypes.h>

static void explain_losses(const struct question *question, const struct totals *totals)
{
	const char *const reasons[OUTCOME_COUNT] = {
		[OUTCOME_RING_FULL] =
			question->is_recorded
				? "they came faster than they could be recorded; narrow with --if, or name fewer probes"
			: question->has_call_paths
				? "spans came faster than their call paths could be added up; narrow with --if"
			: !question_streams(question)
				? "new keys came faster than they could be read; narrow with --if, or shorten them with str(p, length)"
				: "they came faster than the output took them; narrow with --if, write to a file with -o, or use count or hist",
		[OUTCOME_TABLE_FULL] =
			question->has_call_paths
				? "the table was full of call paths; raise --max-keys"
				: "the table was full; raise --max-keys, or empty it at intervals with -i",
		[OUTCOME_VALUE_UNKNOWN] =
			"the value of --sum, --of or --key could not be read; --print shows it",
		[OUTCOME_KEY_TOO_LONG] =
			"their key was longer than 1 MiB; shorten it with str(p, length)",
		[OUTCOME_SPAN_DROPPED] =
			"too many spans were open, or threads contended for one key; raise --max-keys",
		[OUTCOME_DOUBTFUL] =
			"it was in doubt which START their END belonged to; name an id that both have with --key",
		[OUTCOME_NO_SCRATCH] =
			"too many threads were inside the handler at once; lower --string-max, or --print fewer values",
		[OUTCOME_RETURN_UNSEEN] =
			"their function ended in a tail call, and its return could not be seen: the caller is code that cannot be probed, such as a JIT compiler's, or was not armed in time",
	};

	for (int outcome = 0; outcome < OUTCOME_COUNT; outcome++)
		if (reasons[outcome] && totals->outcomes[outcome])
			diag_note("%" PRIu64 " lost because %s", totals->outcomes[outcome],
				  reasons[outcome]);
	if (totals->unrecorded)
		diag_note(
			"%" PRIu64
			" lost because they are missing from the recording; some may be of other probes",
			totals->unrecorded);
	if (totals->cut)
		diag_note(
			"%" PRIu64
			" lost because their tree was too large to hold; narrow with --if, --print fewer values, or use --format svg",
			totals->cut);
}

static void explain_lost_sleep(uint64_t time_ns, const char *reason)
{
	char time[TEXT_NUMBER_MAX];

	*text_duration(time, time_ns) = '\0';
	if (time_ns)
		diag_note("the stacks of %s of sleep were lost because %s", time, reason);
}

static bool measures_only(const struct question *question, enum span_form form)
{
	vec_each(span, &question->spans)
		if (span->use == USE_MEASURED && span->form != form)
			return false;
	return true;
}

static void report_question(const struct question *question, const struct totals *totals)
{
	struct accounts accounts = totals_accounts(totals);
	uint64_t unreturned_count =
		totals->unmatched_starts -
		MIN(totals->unmatched_starts, totals->outcomes[OUTCOME_RETURN_UNSEEN]);
	DIAG_ORIGIN(question->name);

	explain_losses(question, totals);
	explain_lost_sleep(
		totals->unsent_sleep_ns,
		"sleeps came faster than they could be read, or were too many to hold; narrow with --if");
	explain_lost_sleep(
		totals->crowded_sleep_ns,
		"the table was full; raise --max-keys, or empty it at intervals with -i");
	if (totals->unmatched_starts || totals->unmatched_ends)
		diag_note("unmatched starts: %" PRIu64 ", unmatched ends: %" PRIu64,
			  totals->unmatched_starts, totals->unmatched_ends);
	// Between the hits of one probe, each thread's first END and last START are always
	// unmatched.
	if (unreturned_count && measures_only(question, FORM_FUNCTION))
		diag_note(
			"%" PRIu64
			" call%s never returned: an exception, a longjmp or a thread's end came first, or the trace ended",
			unreturned_count, unreturned_count == 1 ? "" : "s");
	else if (totals->unmatched_starts &&
		 totals->unmatched_ends > totals->outcomes[OUTCOME_DELIVERED] / 4 &&
		 !question->pair_key.root && !measures_only(question, FORM_ONE_PROBE))
		diag_note(
			"spans pair within a thread; if END fires in another, pair by an id with --key");
	accounts_note(&accounts);
}

void losses_report(const question_list *questions, const struct totals *totals)
{
	struct totals sum = { 0 };
	struct accounts accounts;

	// The question after that of `record` only says when to save.
	for (size_t i = 0; i < (questions->items->is_recorded ? 1 : questions->count); i++) {
		report_question(&questions->items[i], &totals[i]);
		totals_add(&sum, &totals[i]);
	}
	accounts = totals_accounts(&sum);
	if (questions->items->name)
		accounts_note(&accounts);
}
