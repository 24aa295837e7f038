// Keeps records from the report for a moment where later ones decide what they mean: whether an
// undeclared argument is text, and which START an END belongs to. Their order is kept.
#pragma once

#include "output/disputes.h"
#include "output/guesses.h"
#include "output/report.h"

struct held_record {
	void *record;
	size_t size;
	const struct stack *stack;
};

struct holdback {
	struct report *report;
	struct guesses guesses;
	struct disputes disputes;
	VEC(struct held_record) records;
	size_t bytes;
	bool has_dispute;
	uint64_t due_ns; // when to release; a summary's wait for its report
};

void holdback_init(struct holdback *holdback, struct report *report, struct control *control);
void holdback_take_hit(struct holdback *holdback, struct hit *hit, size_t record_size);
void holdback_take_dispute(struct holdback *holdback, const struct dispute *dispute);
// Decides by what has come so far, and hands all records to the report.
void holdback_release(struct holdback *holdback);
