// Keeps records from the outputs for a moment where later ones decide what they mean: whether an
// undeclared argument is text, and which START an END belongs to. Their order is kept.
#pragma once

#include "record/disputes.h"
#include "record/guesses.h"

struct held_record {
	void *record;
	size_t size;
	const struct stack *stack;
};

typedef void hit_handler(void *context, const struct hit *hit, size_t record_size);

// The caller sets all up to `disputes`, and due_ns to NEVER.
struct holdback {
	const struct decoder *decoder;
	hit_handler *handler;
	void *context;
	bool is_timed; // hits are awaited; a summary's records can wait until it is written
	const uint64_t *replayed_ns; // the time in a recording; NULL in a live run
	struct guesses guesses;
	struct disputes disputes;
	VEC(struct held_record) records;
	size_t bytes;
	bool has_dispute;
	uint64_t due_ns; // when to release
};

void holdback_take_hit(struct holdback *holdback, struct hit *hit, size_t record_size);
void holdback_take_dispute(struct holdback *holdback, const struct dispute *dispute);
// Decides by what has come so far, and hands all records to the handler.
void holdback_release(struct holdback *holdback);
