// The account of a run: packets = delivered + filtered + lost.
#pragma once

#include "common/sink.h"

struct totals {
	uint64_t packets, delivered, filtered, lost;
};

void totals_note(const struct totals *totals);
void totals_json(struct sink *sink, const struct totals *totals);
