#include "query/quirks.h"

#include "common/procfs.h"
#include "query/pattern.h"

#include <string.h>

#define PHP_ADVICE "PHP fires this probe only if started with USE_ZEND_DTRACE=1 in its environment"

static const struct quirk quirks[] = {
	{ "php", "function-*", PHP_ADVICE, "USE_ZEND_DTRACE=1" },
	{ "php", "execute-*", PHP_ADVICE, "USE_ZEND_DTRACE=1" },
	{ "php", "compile-*", PHP_ADVICE, "USE_ZEND_DTRACE=1" },
	{ "php", "error", PHP_ADVICE, "USE_ZEND_DTRACE=1" },
	{ "hotspot", "method-[er]*",
	  "the JVM fires method probes only if started with -XX:+DTraceMethodProbes",
	  "-XX:+DTraceMethodProbes" },
	{ "hotspot", "object-alloc",
	  "the JVM fires allocation probes only if started with -XX:+DTraceAllocProbes",
	  "-XX:+DTraceAllocProbes" },
	{ "hotspot", "monitor-*",
	  "the JVM fires monitor probes only if started with -XX:+DTraceMonitorProbes",
	  "-XX:+DTraceMonitorProbes" },
	{ "postgresql", "query-start",
	  "PostgreSQL fires query-start in its backends and for simple queries only; prepared statements fire query-execute-start",
	  NULL },
	{ "ruby", "*method-*",
	  "Ruby fires method probes only while a TracePoint is enabled, as with TracePoint.new {}.enable",
	  NULL },
};

const struct quirk *quirk_of(const char *provider, const char *name)
{
	for (size_t i = 0; i < LENGTH(quirks); i++)
		if (pattern_matches(&(struct pattern){ .provider = quirks[i].provider,
						       .name = quirks[i].name },
				    provider, name))
			return &quirks[i];
	return NULL;
}

bool quirk_is_switched_on(const struct quirk *quirk, pid_t pid)
{
	static const char *const files[] = { "environ", "cmdline" };
	bool is_on = false;

	for (size_t i = 0; quirk && quirk->setting && i < LENGTH(files); i++) {
		size_t size;
		char *words = read_process_file(pid, files[i], &size);

		is_on |= words && memmem(words, size, quirk->setting, strlen(quirk->setting));
		free(words);
	}
	return is_on;
}

bool quirk_nests_in_frame(const char *provider)
{
	static const char *const interpreters[] = { "python", "ruby", "php", "perl", "tcl" };

	for (size_t i = 0; i < LENGTH(interpreters); i++)
		if (!strcmp(provider, interpreters[i]))
			return true;
	return false;
}
