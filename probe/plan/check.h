// The type checker. It gives a question's expressions their meaning at one site, and finds every
// kind of type mistake, before any step is written.
#pragma once

#include "plan/typed.h"
#include "query/stages.h"
#include "source/site.h"

// Where a question's expressions are to be computed.
struct check_place {
	const struct question *question;
	const struct stages *stages;
	enum stage stage;
	const struct site *site;
	const char *label;     // the site's provider:name
	const char *span_name; // or NULL
	bool shows_end_arguments;
};

struct typed_carried {
	const struct typed_node *node;
	uint8_t index;
};

typedef VEC(const struct typed_node *) typed_list;

// What is to be computed in one stage at one site. It refers to all that the place does.
struct typed_stage {
	typed_list filters;
	VEC(struct typed_carried) carried; // for later stages
	// The question's fields, with NULL for those of other stages; or else the arguments.
	typed_list fields;
	const struct typed_node *pair_key; // or NULL
	typed_list values;		   // of --of, or each of --sum
	node_list absent_names;		   // that the site does not have; other sites may
	VEC(void *) memory;		   // of the nodes and their texts
	type_pool types;
};

// It stops at the first mistake. Free the result in any case.
int check_stage(struct typed_stage *typed, const struct check_place *place);
void typed_stage_free(struct typed_stage *typed);

// Says that no site has this name, and which names there are. `arguments` is like "id, text, ".
// `hint` is a further clause, or NULL.
int check_refuse_name(const struct node *name, const char *arguments, const char *hint);
