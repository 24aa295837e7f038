// Files that a target has loaded, and that cannot be planned until debuginfod has answered. The
// target runs on meanwhile, so that time is a gap.
#pragma once

#include "engine/watch.h"

// Plans and maps those whose downloads have ended.
void postponed_update(struct watch *watch);
// At the end of the run, for those that are left.
void postponed_count_gaps(struct watch *watch);
// When to look again.
uint64_t postponed_deadline(const struct watch *watch);
// Plans the libraries that a launch will start with, so that their downloads come before it runs.
void postponed_avoid_for_launch(struct watch *watch, const char *program);
