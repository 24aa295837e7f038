// Looks for the query's probes in one ELF file after another, and explains a miss.
#pragma once

#include "query/nearest.h"
#include "query/query.h"

struct search {
	const struct query *query;
	struct nearest *nearest; // for each pattern
	bool has_seen_probes;
	char *only_discarded_in; // a file that has no other notes than such; or NULL
	char **discarded_in;	 // for each pattern, a file whose linker has discarded its code; or
				 // NULL
};

void search_init(struct search *search, const struct query *query);
void search_free(struct search *search);

// Returns -1 if the file cannot be used. That is reported, unless it merely is not ELF and the
// user has not named it.
int search_read(struct search *search, struct usdt_file *file, int fd, const char *path, int root,
		bool is_named);
// Whether any pattern names the site; with no patterns, every site is wanted.
bool search_offer(struct search *search, const struct usdt_site *site);
// The index of the first USDT pattern that has matched nothing, or -1.
int search_unmatched(const struct search *search);
// Says that there is no such probe, and what to do. Returns -1.
int search_explain(struct search *search, int pattern_index);
