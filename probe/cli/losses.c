#include "cli/losses.h"

#include <inttypes.h>

static void explain_losses(const struct query *query, const struct totals *totals)
{
	const char *const reasons[FATE_COUNT] = {
		[FATE_RING_FULL] =
			!query_streams(query)
				? "new keys came faster than they could be read; narrow with --if, or shorten them with str(p, length)"
				: "they came faster than the output took them; narrow with --if, write to a file with -o, or use count or hist",
		[FATE_TABLE_FULL] =
			"the table was full; raise --max-keys, or empty it at intervals with -i",
		[FATE_VALUE_UNKNOWN] =
			"the value of --sum, --of or --key could not be read; --print shows it",
		[FATE_KEY_TOO_LONG] =
			"their key was longer than 1 MiB; shorten it with str(p, length)",
		[FATE_SPAN_DROPPED] =
			"too many spans were open, or threads contended for one key; raise --max-keys",
		[FATE_DOUBTFUL] =
			"it was in doubt which START their END belonged to; name an id that both have with --key",
		[FATE_NO_SLOT] =
			"too many threads were inside the handler at once; lower --string-max, or --print fewer values",
	};

	for (int fate = 0; fate < FATE_COUNT; fate++)
		if (reasons[fate] && totals->fates[fate])
			diag_note("%" PRIu64 " lost because %s", totals->fates[fate],
				  reasons[fate]);
}

void losses_report(const struct query *query, const struct totals *totals)
{
	explain_losses(query, totals);
	if (totals->unmatched_starts || totals->unmatched_ends)
		diag_note("unmatched starts: %" PRIu64 ", unmatched ends: %" PRIu64,
			  totals->unmatched_starts, totals->unmatched_ends);
	if (totals->unmatched_starts &&
	    totals->unmatched_ends > totals->fates[FATE_DELIVERED] / 4 && !query->pair_key.root)
		diag_note(
			"spans pair within a thread; if END fires in another, pair by an id with --key");
	diag_note("%" PRIu64 " hits: %" PRIu64 " delivered, %" PRIu64 " filtered, %" PRIu64 " lost",
		  totals_hits(totals), totals->fates[FATE_DELIVERED], totals->fates[FATE_FILTERED],
		  totals_lost(totals));
}
