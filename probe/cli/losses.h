#pragma once

#include "engine/totals.h"
#include "query/query.h"

// Says why hits were lost or left unpaired, and then gives the totals.
void losses_report(const struct query *query, const struct totals *totals);
