// A run's last words: why hits were lost or none came, and the totals.
#pragma once

#include "engine/totals.h"
#include "engine/tracer.h"

// Returns -1 if a probe was never found.
int verdict_give(struct tracer *tracer, const struct totals *totals);
