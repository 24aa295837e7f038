// The main thread's part of a run: it takes records and rows from the back end to the report.
#pragma once

#include "backend/backend.h"
#include "cli/request.h"
#include "output/report.h"
#include "record/holdback.h"
#include "record/sleep_log.h"

struct collector {
	// Set by the caller:
	const struct request *request;
	struct backend *backend;
	struct report *report; // NULL for collect_only_hits
	// If this is set, it gets the hits in place of the report.
	hit_handler *handler;
	void *handler_context;
	struct recorder *recorder; // for `record`
	struct decoder *decoder;
	struct unwinder *unwinder; // NULL unless a question has stacks
	// Makes the unwinder know each mapping made so far.
	void (*catch_up)(void *context);
	void *catch_up_context;
	// In a replay, this takes the place of the unwinder.
	const struct stack *(*recorded_stack)(const struct stack_sample *sample, bool has_lines);

	// One for each question, and a last one for all that stream, so that their hits stay in
	// order.
	struct holdback *holdbacks;
	struct sleep_log sleeps;
	struct totals dispute_totals[QUESTIONS_MAX];
	uint64_t caught_up_ns, forgotten_ns;
	int error;
};

void collect_until_stopped(struct collector *collector);
// After the stop: reports what was still under way, and gives the totals of each question.
void collect_the_rest(struct collector *collector, struct totals *totals);
// The whole of a replay whose questions all stream, and go to the handler.
void collect_only_hits(struct collector *collector, struct totals *totals);
// The totals of each question, as the back end has them now.
void collect_totals(const struct collector *collector, struct totals *totals);
void collector_free(struct collector *collector);
