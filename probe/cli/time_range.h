// --from and --to, which choose a part of the recordings.
#pragma once

#include "cli/request.h"
#include "recording/recordings.h"

// Sets from_ns and to_ns. -d is the length of the part.
int time_range_choose(struct recordings *recordings, const struct request *request);
