#include "output/gaps.h"

#include <inttypes.h>

void gaps_write_json(struct sink *sink, const struct gaps *gaps)
{
	if (!gaps || !gaps->entries.count)
		return;
	vec_each(gap, &gaps->entries) {
		sink_text(sink,
			  gap == gaps->entries.items ? ",\"gaps\":[{\"file\":" : ",{\"file\":");
		sink_json_string(sink, gap->file);
		sink_text(sink, ",\"reason\":");
		sink_json_string(sink, gap->reason);
		sink_printf(sink,
			    ",\"count\":%" PRIu64 ",\"duration_ns\":%" PRIu64
			    ",\"longest_ns\":%" PRIu64 "}",
			    gap->count, gap->total_ns, gap->longest_ns);
	}
	sink_text(sink, "]");
}
