// Which keys have series of their own in a server that runs for weeks.
//
// Each hit counts in exactly one series, and no series ever falls, so rate() and its sums are
// right. A key that is not within --top, or finds no room, counts in the series for the rest. A
// series ends only after a scrape has seen its last value.
#pragma once

#include "output/series.h"
#include "output/view.h"

// If the question counts by probe, starts this one's series at 0, so that rate() sees its first
// hit.
void retention_add_probe(struct series_set *set, const struct schema *schema);
// Adds the rows that have come since the last call, and drops the series that have not been needed
// for `expire_ns`.
void retention_update(struct series_set *set, const struct view *view, uint64_t now_ns,
		      uint64_t expire_ns);
// Notes that a scrape has seen each series as it is now.
void retention_mark_scraped(struct series_set *set);
