// Finds the copies of the functions that patterns name, in one file.
#pragma once

#include "source/function_site.h"

struct function_match {
	char *name;
	struct function_copy copy;
	struct sought *sought;
	bool is_ifunc;
	// gcc moves rare paths to NAME.cold, and all but a function's first tests to NAME.part.
	enum { PIECE_OF_NONE, PIECE_PART, PIECE_COLD } piece;
};

typedef VEC(struct function_match) function_match_list;

// These append.
void function_matches_in_symbols(function_match_list *matches, struct search *search,
				 const struct function_symbols *symbols);
int function_matches_in_debug_data(function_match_list *matches, struct search *search,
				   struct usdt_file *file);
// Tells the search which patterns have something to probe.
void function_matches_report(const function_match_list *matches, bool is_loader);
// Keeps one name for each address and pattern. It leaves the matches sorted by their name, their
// piece and their entry.
void function_matches_sort(function_match_list *matches);
void function_matches_free(function_match_list *matches);
