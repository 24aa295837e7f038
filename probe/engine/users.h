// Who maps each armed file: whether any outsider does, and whether anyone still does at all.
#pragma once

#include "engine/watch.h"

// A process that is not a target has mapped code, or this file.
void users_meet_outsider(struct watch *watch, const struct mapping *mapping, pid_t pid);
void users_lose_exclusive(struct watch *watch, struct binary *binary, pid_t pid);
// Looks for outsiders if a file would be better off armed globally.
void users_survey_if_due(struct watch *watch);
// Looks now, as one may have come unseen.
void users_survey_again(struct watch *watch);
// Retires files that no process maps: deleted ones, and others once there are many.
void users_evict_if_due(struct watch *watch);
