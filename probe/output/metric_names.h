// What a question's metrics and labels are called in Prometheus. A question that has a name gives
// it to its metrics. The one question of a command line has fixed names, and the label "probes".
#pragma once

#include "query/question.h"

// All questions share these families.
#define METRIC_LOST "usdtprobe_lost_total"
#define METRIC_GAPS "usdtprobe_gaps_total"
#define METRIC_GAP_SECONDS "usdtprobe_gap_seconds_total"
#define METRIC_EXPIRED_HITS "usdtprobe_expired_hits_total"
#define METRIC_SNAPSHOT_AGE "usdtprobe_snapshot_age_seconds"

// Otherwise it is a counter. Spans under --over are never seen, so the others make no histogram.
static inline bool metric_is_histogram(const struct question *question)
{
	return question->kind == QUESTION_HIST ||
	       (question->kind == QUESTION_LATENCY && !question->over_ns);
}

// These three return a name to free. There is a gauge only for --sum; else it is NULL.
char *metric_family(const struct question *question);
char *metric_sum_family(const struct question *question);
char *metric_label_name(const struct question *question, size_t field);

// Refuses a question whose metrics would take a name that others have.
int metric_names_check(const question_list *questions);
