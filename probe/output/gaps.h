// The run's gaps in JSON.
#pragma once

#include "common/sink.h"
#include "target/gaps.h"

// Continues the JSON summary with its "gaps", if there are any.
void gaps_write_json(struct sink *sink, const struct gaps *gaps);
