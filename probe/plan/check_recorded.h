// At a site of a recording there is no memory to read, but only what was recorded. These checks
// refuse any other expression, and name the option that would have recorded it.
#pragma once

#include "plan/checker.h"

// Returns whether the recording decides what the node is. The result is then a value of --print, an
// unknown value, or NULL after a refusal. Any other node is checked as at a live site.
bool check_recorded_node(struct checker *checker, const struct node *node,
			 const struct typed_node **result);
// Completes the node of an argument, which may be a whole struct or have a format.
const struct typed_node *check_recorded_argument(struct checker *checker,
						 struct typed_node argument);
// For a stage that is checked: whether each text that it reads was recorded.
int check_recorded_texts(const struct site *site, const struct typed_stage *typed);
