// PROBE as users write it: [provider:]name[(signature)], with globs, tracepoint:GROUP:NAME, or
// func:NAME[:return][(signature)].
#pragma once

#include "query/signature.h"

// Where probes come from; see source/source.h.
enum source_kind { SOURCE_USDT, SOURCE_TRACEPOINT, SOURCE_FUNCTION, SOURCE_KINDS };

static inline bool source_is_in_files(enum source_kind source)
{
	return source != SOURCE_TRACEPOINT;
}

struct pattern {
	const char *text;
	char *provider, *name; // globs; a tracepoint's provider is its group
	enum source_kind source;
	bool is_return; // of a function; `name` is that of the function alone
	bool has_signature;
	struct signature signature;
	char *tracepoint_fields; // what stands in parentheses behind a tracepoint, or NULL
	char *whole_name;	 // for "a::b", which may be one C++ name as well as DTrace's
				 // provider::name

	// For one of a span's probes; see span.h.
	enum span_role role;
	uint8_t span_index;
	const struct span_declaration *declaration; // that it comes from, or NULL
	// `name` then matches the stem of a probe whose last word fits the role, as "start" does.
	bool matches_stem;
	VEC(const struct span_declaration *)
	declared; // that take the place of stems which it matches
};

int pattern_parse(struct pattern *pattern, const char *text);
void pattern_free(struct pattern *pattern);
// The text, to free, that names this probe as a pattern and is safe on a terminal.
char *pattern_spell(const char *provider, const char *name, enum source_kind source);
// "-" and "__" match each other, and double quotes do not count.
bool pattern_matches(const struct pattern *pattern, const char *provider, const char *name);
// The same for a span's name.
bool pattern_matches_name(const struct pattern *pattern, const char *provider, const char *name);
// Whether that span is among the first `count` of pattern->declared.
bool pattern_has_declared(const struct pattern *pattern, size_t count, const char *provider,
			  const char *name);
// How much of a probe's name is left without a last word of this role and the separators before
// that; or -ENOENT if it has no such word.
int probe_stem_length(const char *name, enum span_role role);
bool probe_names_equal(const char *left, const char *right);
int probe_names_compare(const char *left, const char *right);
// How unlike the pattern's name `name` is, for suggestions: 0 is the same.
size_t pattern_distance(const struct pattern *pattern, const char *name);
