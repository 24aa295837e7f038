// Decides, once for a run, whether an undeclared argument is text or a number.
#pragma once

#include "query/question.h"
#include "record/hit.h"

struct guess_sample {
	uint16_t guess;
	uint32_t pid;
	uint64_t address, text_hash;
	bool is_text; // else it is empty or one doubtful letter, as a number's target may be too
	const struct schema *schema;
	const char *name;
};

struct guesses {
	const question_list *questions;
	// Whether hits are shown to a person, for whom an argument may change from a number to
	// text.
	bool may_stay_undecided;
	uint8_t *guess_types; // shared with the handler
	VEC(struct guess_sample) samples;
};

// Notes the values whose type is undecided. One that points at no text settles it at once.
void guesses_observe(struct guesses *guesses, const struct hit *hit);
// Decides on each argument that was observed since the last call.
void guesses_decide(struct guesses *guesses);
