// What one question has to do at one site. A site may be several things to it, such as the END of
// one span and the START of the next, and then gets a plan for each.
#pragma once

#include "query/question.h"
#include "source/site.h"

struct duty {
	const struct pattern *pattern;
	enum span_use use;
	uint8_t part;
	char *stem, *span_name; // NULL for a plain hit
	bool nests_in_frame;	// see bpf/machine/abandoned.h
	bool is_uncounted; // another duty counts this hit, or it is not one of the question's own
};

typedef VEC(struct duty) duty_list;

// Whether the pattern gives the question anything to do at the site.
bool duties_is_for(const struct question *question, const struct pattern *pattern,
		   const struct site *site);
// In the order in which they must run. Free the list in any case.
int duties_find(duty_list *duties, const struct question *question, const struct site *site);
void duties_free(duty_list *duties);
