#include "tools/xdp/totals.h"

#include "common/accounts.h"

static struct accounts accounts_of(const struct totals *totals)
{
	return (struct accounts){ "packets", totals->packets, totals->delivered, totals->filtered,
				  totals->lost };
}

void totals_note(const struct totals *totals)
{
	struct accounts accounts = accounts_of(totals);

	accounts_note(&accounts);
}

void totals_json(struct sink *sink, const struct totals *totals)
{
	struct accounts accounts = accounts_of(totals);

	sink_text(sink, "{\"type\":\"summary\"");
	accounts_json(sink, &accounts);
	sink_text(sink, "}\n");
	sink_end_record(sink);
}
