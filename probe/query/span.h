// SPAN as users write it: a stem or a glob, a declared name, syscall:NAME, func:NAME, or
// START..END.
#pragma once

#include "query/question.h"

// These add to the question's spans and patterns. They need its signatures. The texts must outlive
// the question.

// A list with commas, as in "query,'smgr-*'". For USE_PART, it may have "cpu" too.
int spans_add(struct question *question, const char *list, enum span_use use);
// What `latency START END` measures.
int spans_add_two_probes(struct question *question, const char *start, const char *end);
void spans_free(struct question *question);

// Whether the question measures spans of more than one name, or may do so.
bool spans_have_many_names(const struct question *question);
// Whether a single span can be within another of those that the question measures.
bool spans_can_nest(const struct question *question);
// Whether the pattern's span starts and ends at the same probe.
bool span_has_one_probe(const struct question *question, const struct pattern *pattern);
// Whether a thread can have only one such span open, so that a new START replaces the last.
bool span_is_single(const struct question *question, const struct pattern *pattern);

// For a probe that the pattern matches. The caller frees these. The first is the same for all the
// STARTs and ENDs that belong together, and the second is what `span` gives.
char *span_stem_at(const struct question *question, const struct pattern *pattern,
		   const char *provider, const char *name);
char *span_name_at(const struct question *question, const struct pattern *pattern,
		   const char *provider, const char *name);
