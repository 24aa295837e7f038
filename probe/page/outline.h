// Chooses what a page asks of a recording: which spans get a section, with which keys and parts.
// The choices come from questions/report.defaults, and else from the survey.
#pragma once

#include "page/survey.h"
#include "query/signature.h"

enum { SECTIONS_MAX = 20 };

// What `latency SPAN --by KEYS --breakdown PARTS` takes.
struct topic {
	const struct span_kind *kind;
	char *span;
	text_list keys, parts;
};

struct outline {
	VEC(struct topic) topics; // in the order of the page
	// The flame graph has only spans that nest within each other. The list is empty if all do.
	text_list flame_spans, flame_keys;
	text_list spans_not_in_flame;
};

// Appends the spans that the survey must look for. `own` has those of --sig.
void outline_list_spans(text_list *spans, const struct recordings *recordings,
			const signature_list *own);
void outline_make(struct outline *outline, const struct survey *survey, const signature_list *own);
// NULL for a kind that has no section.
const struct topic *outline_topic_of(const struct outline *outline, const struct span_kind *kind);
void outline_free(struct outline *outline);
