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

// Each value of --sum is a gauge.
static inline size_t metric_sum_count(const struct question *question)
{
	return question->kind == QUESTION_COUNT && question->value.root
		       ? 1 + question->more_sums.count
		       : 0;
}

static inline bool metric_has_self(const struct question *question)
{
	return question->kind == QUESTION_LATENCY && !question_streams(question) &&
	       !question->pair_key.root;
}

// The further counters of latency.
enum span_metric { METRIC_SELF, METRIC_PART_TIME, METRIC_PART_SPANS };

// These return a name to free. A counter of spans that the question does not have is NULL.
char *metric_family(const struct question *question);
char *metric_sum_family(const struct question *question, size_t index);
char *metric_span_family(const struct question *question, enum span_metric metric);
char *metric_label_name(const struct question *question, size_t field);

// Refuses a question whose metrics would take a name that others have.
int metric_names_check(const question_list *questions);
