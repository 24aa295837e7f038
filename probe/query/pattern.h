// PROBE as users write it: [provider:]name[(signature)], with globs, or tracepoint:GROUP:NAME.
#pragma once

#include "query/signature.h"

struct pattern {
	const char *text;
	char *provider, *name; // globs; a tracepoint's provider is its group
	bool is_tracepoint, has_signature;
	struct signature signature;
};

int pattern_parse(struct pattern *pattern, const char *text, struct problem *problem);
void pattern_free(struct pattern *pattern);
// "-" and "__" match each other.
bool pattern_matches(const struct pattern *pattern, const char *provider, const char *name);
bool probe_names_equal(const char *left, const char *right);
int probe_names_compare(const char *left, const char *right);
// How unlike the pattern's name `name` is, for suggestions: 0 is the same.
size_t pattern_distance(const struct pattern *pattern, const char *name);
