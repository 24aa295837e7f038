// PROBE as users write it: [provider:]name[(signature)], with globs, or tracepoint:GROUP:NAME.
#pragma once

#include "query/signature.h"

// Where probes come from; see source/source.h.
enum source_kind { SOURCE_USDT, SOURCE_TRACEPOINT, SOURCE_KINDS };

struct pattern {
	const char *text;
	char *provider, *name; // globs; a tracepoint's provider is its group
	enum source_kind source;
	bool has_signature;
	struct signature signature;
	char *tracepoint_fields; // what stands in parentheses behind a tracepoint, or NULL
	char *whole_name;	 // for "a::b", which may be one C++ name as well as DTrace's
				 // provider::name
};

int pattern_parse(struct pattern *pattern, const char *text);
void pattern_free(struct pattern *pattern);
// The text, to free, that names this probe as a pattern and is safe on a terminal.
char *pattern_spell(const char *provider, const char *name, enum source_kind source);
// "-" and "__" match each other, and double quotes do not count.
bool pattern_matches(const struct pattern *pattern, const char *provider, const char *name);
bool probe_names_equal(const char *left, const char *right);
int probe_names_compare(const char *left, const char *right);
// How unlike the pattern's name `name` is, for suggestions: 0 is the same.
size_t pattern_distance(const struct pattern *pattern, const char *name);
