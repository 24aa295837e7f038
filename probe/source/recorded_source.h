// The sites of a recording. Their arguments keep the names and types that they were recorded with,
// unless the question brings a signature of its own. The values of --print follow as further ones.
#pragma once

#include "recording/site.h"
#include "source/source.h"

// The step machine finds a recorded hit at addresses that no process has. The number of each value
// is a word from RECORDED_NUMBERS on. A value that is only text is a dynamic array, which starts at
// RECORDED_TEXTS plus its index.
#define RECORDED_NUMBERS 0x7ec0000000000000ULL
#define RECORDED_TEXTS 0x7ec1000000000000ULL
// A further word says whether the hit has passed the --if of the recording.
enum { RECORDED_PASSED_INDEX = SITE_VALUES_MAX, RECORDED_FIRST_LEAF };

// Each leaf of a whole has two words: this one with its number, and the next with the length of its
// text. That starts at RECORDED_TEXTS plus this index.
static inline size_t recorded_leaf_index(size_t value, size_t leaf)
{
	return RECORDED_FIRST_LEAF + 2 * (value * WHOLE_PARTS_MAX + leaf);
}

struct replayed_site {
	struct site site;
	const struct recorded_site *recorded;
	uint16_t file_index;
	bool is_foreign;  // it is from another kind of CPU
	const char *host; // if hits are to say where they come from; else NULL
	const struct recorded_value *values[FIELDS_MAX]; // for each argument of the site
	struct expression expressions[FIELDS_MAX];	 // for each value of --print

	struct source source;
	struct usdt_site note;
};

// The site's source must be known. It points into itself afterwards, and so must not move.
void replayed_site_init(struct replayed_site *replayed, const struct recorded_site *recorded,
			struct search *search);
void replayed_site_free(struct replayed_site *replayed);
// The operand of a word that the machine finds at RECORDED_NUMBERS.
struct operand recorded_operand(size_t index);
