#include "source/source.h"

const struct source *source_of(enum source_kind kind)
{
	static const struct source *const sources[SOURCE_KINDS] = {
		[SOURCE_USDT] = &usdt_source,
		[SOURCE_TRACEPOINT] = &tracepoint_source,
		[SOURCE_FUNCTION] = &function_source,
	};

	return sources[kind];
}
