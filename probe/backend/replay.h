// Recordings as a back end. It runs their hits on the native step machine, and its clock is theirs:
// to wait is to run the hits up to the deadline.
#pragma once

#include "backend/backend.h"
#include "plan/plan.h"
#include "record/hit.h"
#include "recording/recordings.h"

struct replay_setup {
	struct recordings *recordings;
	const question_list *questions;
	bool has_intervals;
	bool allows_unmatched; // it is no error that a question names a probe which was not
			       // recorded
};

struct replay;

// Plans the questions, and refuses one that needs what was not recorded. Close it in any case. Only
// one replay at a time may read the recordings, and one each copy of them.
int replay_open(struct replay **result, const struct replay_setup *setup);
void replay_close(struct replay *replay);

struct backend *replay_backend(struct replay *replay);
const struct plan *replay_plan(const struct replay *replay);
// It lives as long as the replay.
struct decoder *replay_decoder(struct replay *replay);
// The stack of a hit, which lives as long as the recordings.
const struct stack *replay_stack(const struct stack_sample *sample, bool has_lines);
// Whether more of a text was wanted than the recordings have.
bool replay_has_cut_texts(const struct replay *replay);
// The failure that has ended the reading, if any.
int replay_error(const struct replay *replay);
