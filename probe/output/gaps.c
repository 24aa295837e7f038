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
		sink_printf(sink,
			    ",\"reason\":\"%s\",\"pid\":%d,\"count\":%" PRIu64
			    ",\"duration_ns\":%" PRIu64 ",\"longest_ns\":%" PRIu64 "}",
			    gap_reason_name(gap->reason), gap->pid, gap->count, gap->total_ns,
			    gap->longest_ns);
	}
	sink_text(sink, "]");
}
