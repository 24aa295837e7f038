// Turns the pattern of `text ~ "glob"` into the form that the step machine matches.
#pragma once

#include "bpf/step.h"
#include "common/memory.h"

typedef VEC(struct glob_element) glob;

// *, ?, [a-z], [!a-z] and \ to quote; each but * matches one byte.
glob glob_compile(const char *pattern);
