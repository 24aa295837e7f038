// Decides, once for a run, whether an undeclared argument is text or a number.
#pragma once

#include "output/hit.h"

struct guess_sample {
	uint16_t guess;
	uint32_t pid;
	uint64_t address, text_hash;
	bool is_text; // else it is empty or one doubtful letter, as a number's target may be too
	const struct site *site;
	const char *name;
};

struct guesses {
	const struct query *query;
	uint8_t *verdicts; // shared with the handler
	VEC(struct guess_sample) samples;
};

// Notes the values that await a verdict. One that points at no text settles it at once.
void guesses_observe(struct guesses *guesses, const struct hit *hit);
// Gives a verdict on each argument that was observed since the last call.
void guesses_decide(struct guesses *guesses);
