// What a row or a span has beside its value: self time, the parts of --breakdown, or further sums.
#pragma once

#include "common/sink.h"
#include "query/question.h"
#include "record/hit.h"

// Of one span, or added up over many.
struct amounts {
	__int128 sum;
	const __int128 *extras; // see enum extra; NULL if all are 0
};

// cpu gives three parts, which follow the spans of --breakdown and have no count.
enum { CPU_PARTS = 3, ALL_PARTS_MAX = PARTS_MAX + CPU_PARTS };

size_t extras_part_count(const struct question *question);
const char *extras_part_name(const struct question *question, size_t part);
__int128 extras_part_time(const struct question *question, struct amounts amounts, size_t part);
// Only for a part below question->part_count.
__int128 extras_part_spans(struct amounts amounts, size_t part);

// The duration without the spans that are nested in it.
__int128 extras_self(struct amounts amounts);

// Of a count. The first sum is the question's value.
const char *extras_sum_label(const struct question *question, size_t index);
__int128 extras_sum(struct amounts amounts, size_t index);

// The result points into `room`.
struct amounts extras_of_span(const struct hit *hit, __int128 room[EXTRAS_MAX]);
// ,"parts":{...} if the question has any.
void extras_write_json_parts(struct sink *sink, const struct question *question,
			     struct amounts amounts);
// Such as "[sort 1.20ms x2, running 3.00ms]", without the parts that took no time.
void extras_write_text_parts(struct sink *sink, const struct question *question,
			     struct amounts amounts);
