// A record from the ring, taken apart.
#pragma once

#include "bpf/record.h"
#include "plan/site.h"
#include "query/query.h"
#include "stack/unwinder.h"

struct datum {
	// FIELD_PROBE becomes a string. FIELD_GUESS stays only while its verdict is open, and so
	// never reaches an output: it becomes an integer, a string, or a pointer to what is no
	// text.
	enum field_kind kind;
	bool is_signed, is_unknown, is_cut, is_guessed, is_doubtful;
	uint32_t length;
	uint64_t number;
	const char *bytes;
};

struct hit {
	const struct record *record;
	const struct site *site;
	bool has_cut, has_guess, awaits_verdict, is_key;
	uint64_t value;
	const struct row_key *key;
	struct stack_sample sample; // with --stack
	const struct stack *stack;  // left for the caller
	struct datum data[FIELDS_MAX];
};

// What records mean.
struct decoder {
	const struct query *query;
	const struct site *sites;
	const uint8_t *verdicts; // an enum verdict for each guess
};

void hit_decode(struct hit *hit, const struct decoder *decoder, const void *record);
// Makes the guesses that have no verdict yet integers, for this hit alone.
void hit_drop_guesses(struct hit *hit);
