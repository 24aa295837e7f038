#include "common/accounts.h"

#include <inttypes.h>

// The unit is plural even for one, as scripts read this line.
void accounts_text(struct sink *sink, const struct accounts *accounts)
{
	sink_printf(sink,
		    "%" PRIu64 " %s: %" PRIu64 " delivered, %" PRIu64 " filtered, %" PRIu64 " lost",
		    accounts->all, accounts->unit, accounts->delivered, accounts->filtered,
		    accounts->lost);
}

void accounts_note(const struct accounts *accounts)
{
	struct sink text;

	sink_open_memory(&text);
	accounts_text(&text, accounts);
	diag_note("%s", sink_string(&text));
	sink_close(&text);
}

void accounts_json(struct sink *sink, const struct accounts *accounts)
{
	sink_printf(sink,
		    ",\"%s\":%" PRIu64 ",\"delivered\":%" PRIu64 ",\"filtered\":%" PRIu64
		    ",\"lost\":%" PRIu64,
		    accounts->unit, accounts->all, accounts->delivered, accounts->filtered,
		    accounts->lost);
}
