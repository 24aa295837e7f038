// Attaches the handler to kernel tracepoints.
#pragma once

#include "engine/engine.h"
#include "source/site.h"

// 32-bit programs run the plans at `first_step_32`, unless that is 0.
int tracepoints_attach(struct engine *engine, const struct site *site, uint32_t first_step,
		       uint32_t first_step_32);
