#include "query/quirks.h"

#include "query/pattern.h"

static const struct {
	char *provider, *name;
	const char *advice;
} quirks[] = {
	{ "hotspot", "method-[er]*",
	  "the JVM fires method probes only if started with -XX:+DTraceMethodProbes" },
	{ "hotspot", "object-alloc",
	  "the JVM fires allocation probes only if started with -XX:+DTraceAllocProbes" },
	{ "hotspot", "monitor-*",
	  "the JVM fires monitor probes only if started with -XX:+DTraceMonitorProbes" },
	{ "postgresql", "query-start",
	  "PostgreSQL fires query-start in its backends and for simple queries only; prepared statements fire query-execute-start" },
	{ "ruby", "*method-*",
	  "Ruby fires method probes only while a TracePoint is enabled, as with TracePoint.new {}.enable" },
};

const char *quirk_of(const char *provider, const char *name)
{
	for (size_t i = 0; i < LENGTH(quirks); i++)
		if (pattern_matches(&(struct pattern){ .provider = quirks[i].provider,
						       .name = quirks[i].name },
				    provider, name))
			return quirks[i].advice;
	return NULL;
}
