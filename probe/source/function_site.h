// What a function's site has beyond any other.
#pragma once

#include "code/points.h"
#include "source/search.h"

typedef VEC(const struct sought *) sought_list;

// One copy of a function's code.
struct function_copy {
	const char *symbol; // NULL for an inlined one
	uint64_t entry;
	void *inlined_die;
	bool is_global;
};

struct function_site {
	const struct image *image;
	const struct instruction_set *set;
	struct function_copy copy;
	const struct points *points; // all those of its entry, or all those of its returns
	const struct point *point;
	uint64_t offset; // in the file
	bool is_go, is_return;
	// A function with several names has a site for each pattern, under the name that fits that.
	const sought_list *wanted_by;
};

static inline bool function_site_is_for(const struct function_site *site,
					const struct pattern *pattern)
{
	vec_each(sought, site->wanted_by)
		if ((*sought)->pattern == pattern)
			return true;
	return false;
}

// Whether it only keeps the spans of other sites right.
static inline bool function_site_is_implied(const struct function_site *site)
{
	vec_each(sought, site->wanted_by)
		if ((*sought)->pattern->role != ROLE_UNWIND)
			return false;
	return true;
}

// Where sites share an address, they take their turns in the order of this number. That of a USDT
// probe is 0.
int function_site_turn(const struct function_site *site);
