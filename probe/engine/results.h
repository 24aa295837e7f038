// The engine as a back end: takes the handler's records, tables and totals.
#pragma once

#include "engine/engine.h"

extern const struct backend_ops engine_backend_ops;

// Whether any question has had a hit. Any thread may ask.
bool engine_has_hits(const struct engine *engine);
