// The live, full-screen table.
#pragma once

#include "output/summary.h"

// NULL after saying why the terminal will not do.
struct top *top_open(const struct query *query);
// Shows the view, which it takes. Its rows must stay until the next call.
void top_show(struct top *top, struct summary_view view);
// Acts on waiting keys and on a new size. q requests a stop.
void top_take_input(struct top *top);
void top_close(struct top *top);
