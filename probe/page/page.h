// Writes a report as one HTML file: its data as JSON, its flame graphs, and the script that shows
// the data.
#pragma once

#include "page/findings.h"

struct page {
	struct findings *findings;
	const struct decoder *decoder; // of the replay that has asked for the trees
	const struct totals *totals;   // of each of the findings' questions
	// The options that make a command read the same hits, such as -r FILE.
	const text_list *target_words;
};

void page_write(struct sink *sink, const struct page *page);
// The JSON that page.js reads. It takes at most about 3 MB.
void page_write_data(struct sink *sink, const struct page *page);
