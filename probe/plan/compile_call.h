// The steps that come first at a function's site: they find the call's frame, and decide whether
// the trap is a hit at all.
#pragma once

#include "code/callers.h"
#include "plan/builder.h"
#include "query/question.h"

// At a site of a recording, every hit is one, and has its frame.
void compile_recorded_call(struct builder *builder, const struct question *question,
			   const struct pattern *pattern);
void compile_call(struct builder *builder, const struct question *question,
		  const struct pattern *pattern);
// All the steps at a point around a call. The builder needs no site.
void compile_caller_point(struct builder *builder, const struct caller_point *point);
