// The type checker. It gives a question's expressions their meaning at one site, and finds every
// kind of type mistake, before any step is written.
#pragma once

#include "plan/typed.h"
#include "query/question.h"
#include "source/site.h"

typedef VEC(const struct node *) node_list;

// What is to be computed at the site. It refers to the question, the site and the label.
struct typed_question {
	const struct typed_node *pair_key, *filter, *value; // each NULL if there is none
	VEC(const struct typed_node *) fields;		    // the question's, or else the arguments
	node_list absent_names; // that the site does not have; other sites may
	VEC(struct typed_node *) nodes;
};

// `label` is the site's provider:name. It stops at the first mistake. Free the result in any case.
int check_question(struct typed_question *typed, const struct question *question,
		   const struct site *site, const char *label, enum span_role role);
void typed_question_free(struct typed_question *typed);

// Says that no site has this name, and which names there are. `arguments` is like "id, text, ".
int check_refuse_name(const struct node *name, const char *arguments);
