// Takes the handler's tables and totals.
#pragma once

#include "engine/engine.h"
#include "engine/totals.h"

typedef void row_handler(void *context, const struct row_key *key, const struct row *row);

// Whether -n is used up.
bool engine_is_at_limit(const struct engine *engine);
// Returns once every handler that was running at the call has finished.
void engine_quiesce(const struct engine *engine);
// Makes new counts go to the other table, and waits until this one stands still.
void engine_swap_tables(struct engine *engine);
// Hands over the table's rows, and empties it if it is to be used again.
int engine_harvest(struct engine *engine, int table, bool is_last, row_handler *handler,
		   void *context);
struct totals engine_totals(const struct engine *engine);
