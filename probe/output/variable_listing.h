// What `list` says of the parameters and locals that are in scope at a probe's sites.
#pragma once

#include "common/sink.h"
#include "source/site.h"

struct listed_variable {
	const char *name;
	const struct type *type;
	const char *why_unknown; // NULL if it can be read at any of the sites
};

// A zeroed one is empty. It refers to the sites' file.
struct variable_listing {
	VEC(struct listed_variable) variables;
	struct index by_name;
	uint8_t pointer_size;
};

// Adds those of one more site. It reports damaged debug data.
int variable_listing_add(struct variable_listing *listing, const struct site *site);
void variable_listing_free(struct variable_listing *listing);

// Writes "variables: u32 id, char *name; unknown there: size".
void variable_listing_text(struct sink *sink, const struct variable_listing *listing);
// Writes an array of objects.
void variable_listing_json(struct sink *sink, const struct variable_listing *listing);
