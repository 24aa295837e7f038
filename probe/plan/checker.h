// What the checks of a stage need from the checks of an expression.
#pragma once

#include "plan/check.h"

// The functions below return NULL once they have reported a mistake.
#define refuse(...) (expression_describe(__VA_ARGS__), NULL)

#define ONLY_NUMBERS \
	"only numbers can be computed from two hits, or with duration; make each text a value of its own"

struct checker {
	const struct site *site;
	const char *label;
	uint32_t string_max;
	struct typed_stage *result;
	const struct check_place *place;
};

const struct typed_node *check_node(struct checker *checker, const struct node *node);
const struct typed_node *check_number(struct checker *checker, const struct node *node);
// As a value that goes into a record.
const struct typed_node *check_field(struct checker *checker, const struct node *node);
const struct typed_node *check_argument_field(struct checker *checker, size_t index);
const struct typed_node *as_number(const struct typed_node *typed);
