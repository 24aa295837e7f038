// The verifier takes time even over code that the settings rule out. So the handler is compiled
// several times, each with only some features, and a run loads the smallest variant that serves it.
#pragma once

#include "bpf/step.h"

enum {
	FEATURES_ALL = 0xffff,
	FEATURES_OF_HITS = FEATURES_ALL & ~(FEATURE_PAIR | FEATURE_STACK | FEATURE_SHAPE),
	FEATURES_OF_STREAM = FEATURES_OF_HITS & ~(FEATURE_KEY | FEATURE_VALUE | FEATURE_HISTOGRAM),
	FEATURES_OF_TABLE = FEATURES_OF_HITS & ~FEATURE_STREAM,
	FEATURES_OF_SUMMARIES =
		FEATURE_KEY | FEATURE_VALUE | FEATURE_HISTOGRAM | FEATURE_EXPRESSIONS,
	FEATURES_OF_KEYED_SPANS = FEATURES_OF_HITS | FEATURE_PAIR_BY_KEY,
};
