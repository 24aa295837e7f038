// Decides what the handler is to do at each site. It makes no system call, and all its state is in
// struct plan.
#pragma once

#include "plan/builder.h"
#include "plan/coverage.h"
#include "record/schema.h"

struct planned_question {
	struct stages stages;
	uint32_t own_features;
	struct coverage coverage;
};

struct plan {
	const question_list *questions;
	struct planned_question *planned; // for each question
	// The plans of each site. They work wherever they are placed, and may be taken out.
	step_list steps;
	struct constants constants;
	// They never move, so that the reader's thread can use them while sites are added.
	struct schema *schemas;
	size_t schema_count;
	struct numbered *layouts, *schema_ids, *stems, *guesses;
};

// stages_make must have accepted each question.
void plan_init(struct plan *plan, const question_list *questions);
void plan_free(struct plan *plan);

// Adds the plans of each question that names the site's probe; at least one must. Returns the index
// of the first one's header.
int plan_add(struct plan *plan, struct site *site);

// Whether each name and signature of the questions fits at least one of the sites so far.
int plan_check(const struct plan *plan);
