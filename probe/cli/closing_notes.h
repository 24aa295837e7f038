// What stderr says at the end of a run: gaps, why nothing came, and the totals.
#pragma once

#include "engine/tracer.h"

// `totals` has an item for each question. A run that has failed, as for want of disk space, needs
// no other reason for its silence. Returns whether the run has done what was asked.
bool closing_notes_give(struct tracer *tracer, const struct totals *totals, bool has_failed);
