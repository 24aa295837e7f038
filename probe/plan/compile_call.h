// The steps that come first at a function's site: they find the call's frame, and decide whether
// the trap is a hit at all.
#pragma once

#include "plan/builder.h"
#include "query/question.h"

void compile_call(struct builder *builder, const struct question *question,
		  const struct pattern *pattern);
