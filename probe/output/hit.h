// A record from the ring, taken apart.
#pragma once

#include "bpf/record.h"
#include "plan/site.h"
#include "query/query.h"
#include "stack/unwinder.h"

struct datum {
	enum field_kind kind; // never FIELD_GUESS or FIELD_PROBE, which become one of the others
	bool is_signed, is_unknown, is_cut, is_guessed;
	uint32_t length;
	uint64_t number;
	const char *bytes;
};

struct hit {
	const struct record *record;
	const struct site *site;
	bool has_cut, has_guess;
	uint64_t value;
	const struct row_key *key;
	struct stack_sample sample; // with --stack
	const struct stack *stack;  // left for the caller
	struct datum data[FIELDS_MAX];
};

void hit_decode(struct hit *hit, const struct query *query, const struct site *sites,
		const void *record);
