// `list --all`: which running processes have probes.
#pragma once

#include "common/sink.h"
#include "source/search.h"

// Writes the processes that have probes that the search wants, and says how many it could not read.
void list_all(struct search *search, struct sink *sink, bool is_json);
