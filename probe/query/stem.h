// With globs, `latency` has many STARTs and ENDs. Those that belong together share a stem, as
// query__start and query__done do under '*-start' and '*-done'.
#pragma once

#include "query/pattern.h"

// The stem of a probe that patterns[index] names, of the two. The caller frees it.
char *stem_of(const struct pattern patterns[2], int index, const char *provider, const char *name);
