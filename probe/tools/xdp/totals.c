#include "tools/xdp/totals.h"

#include <inttypes.h>

void totals_note(const struct totals *totals)
{
	diag_note("%" PRIu64 " packets: %" PRIu64 " delivered, %" PRIu64 " filtered, %" PRIu64
		  " lost",
		  totals->packets, totals->delivered, totals->filtered, totals->lost);
}

void totals_json(struct sink *sink, const struct totals *totals)
{
	sink_printf(sink,
		    "{\"type\":\"summary\",\"packets\":%" PRIu64 ",\"delivered\":%" PRIu64
		    ",\"filtered\":%" PRIu64 ",\"lost\":%" PRIu64 "}\n",
		    totals->packets, totals->delivered, totals->filtered, totals->lost);
	sink_end_record(sink);
}
