// One question's rows as Prometheus sees them. It knows a series by its labels alone, so rows whose
// keys read the same, such as 5 and "5", add up to one series.
#pragma once

#include "common/sink.h"
#include "output/summary.h"

enum { SERIES_BOUNDS_MAX = 41 };

struct series {
	wide_int sum;
	wide_int *extras; // as in a row
	uint64_t count;
	uint64_t *buckets; // for each bound, the values that lie between it and the one before

	// These are for output/retention.c.
	double weight;	    // of its hits, where recent ones count most
	uint64_t needed_ns; // when it last had hits while it was within --top
	bool is_hidden;	    // its hits count in the rest, and only its weight is kept
	bool is_in_top, is_permanent;
	bool has_news; // it has changed since the last scrape

	bool is_dropped;
	size_t length;
	char labels[];
};

struct series_set {
	const struct question *question;
	size_t extra_count;
	VEC(char *) label_names; // of the key's values
	char *own_label;	 // that stands for the question in the shared families
	VEC(struct series *) all;
	struct series *rest; // is among them, once it is needed
	struct index index;
	struct sink labels; // for putting them together
	uint64_t lost;

	// These are for output/retention.c.
	uint64_t updated_ns, expired_hits;
	bool has_overflowed;
};

void series_set_init(struct series_set *set, const struct question *question);
void series_set_free(struct series_set *set);

// The series for a key; a new one has no hits, and is hidden.
struct series *series_for(struct series_set *set, const struct tuple *key);
// The series for hits that have none of their own, where each label is "(other)". If the question
// has no key, this is its only series.
struct series *series_for_rest(struct series_set *set);
// Also ends its being hidden.
void series_add(const struct series_set *set, struct series *series, const struct summary_row *row);
// Frees the series for which `keep` returns false, or all if it is NULL. It is asked once for each
// series, in their order.
void series_filter(struct series_set *set, bool (*keep)(struct series *series, void *context),
		   void *context);

// How many samples a series takes in a scrape.
size_t series_sample_count(const struct question *question);
// A histogram's bounds are fixed, a power of two apart, so that series, runs and machines can be
// added up. A counter has none.
size_t series_bound_count(const struct question *question);
wide_int series_bound(const struct question *question, size_t index);
