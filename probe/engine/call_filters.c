#include "engine/call_filters.h"

#include "common/procfs.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <stdio.h>

static enum filter_finding find_filter(const struct engine *engine, pid_t thread)
{
	uint64_t argument;
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &argument, .ctx_size_in = sizeof argument);
	char path[32];

	snprintf(path, sizeof path, "/proc/%d", thread);

	AUTO_CLOSE int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (folder < 0)
		return errno == ENOENT || errno == ESRCH ? FILTER_THREAD_GONE : FILTER_UNKNOWN;
	argument = folder;
	return bpf_prog_test_run_opts(engine->programs.find_call_filter, &run) ? FILTER_UNKNOWN
									       : run.retval;
}

// Returns whether it has seen every thread. The first may be gone for good.
static bool narrow_to_threads(const struct engine *engine, pid_t pid, struct call_set *allowed)
{
	const struct call_set *found = &engine->control->scope.found_calls;
	pid_list threads = { 0 };
	bool has_seen_all = true;

	procfs_threads(pid, &threads);
	vec_each(thread, &threads) {
		enum filter_finding finding = find_filter(engine, *thread);

		has_seen_all &= finding != FILTER_THREAD_GONE || *thread == pid;
		for (size_t i = 0; finding >= FILTER_FOUND && i < LENGTH(found->words); i++)
			allowed->words[i] &= finding == FILTER_FOUND ? found->words[i] : 0;
	}
	vec_free(&threads);
	return has_seen_all;
}

// A thread that has ended meanwhile may have passed its filter on to a new one.
struct call_set call_filters_allow(const struct engine *engine, pid_t pid)
{
	enum { LOOKS_MAX = 4 };
	struct call_set allowed = EVERY_CALL;

	for (int look = 0; look < LOOKS_MAX && !narrow_to_threads(engine, pid, &allowed); look++)
		;
	return allowed;
}
