// Asks questions of recordings.
#pragma once

#include "backend/replay.h"
#include "cli/request.h"
#include "record/holdback.h"

// Opens the files of -r, chooses the part of --from and --to, and says what they lack. Close them
// in any case.
int replay_open_files(struct recordings *recordings, const struct request *request);
// Hands each hit and span of questions that stream to the handler, and then gives their totals.
int replay_hits(struct replay *replay, hit_handler *handler, void *context, struct totals *totals);
