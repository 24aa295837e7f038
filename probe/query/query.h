// What the user asked for, checked and parsed.
#pragma once

#include "common/procfs.h"
#include "query/expression.h"
#include "query/pattern.h"

enum command {
	COMMAND_TRACE,
	COMMAND_LIST,
	COMMAND_COUNT,
	COMMAND_HIST,
	COMMAND_LATENCY,
	COMMAND_TOP,
	COMMAND_DOCTOR,
};

enum format { FORMAT_TEXT, FORMAT_JSON, FORMAT_TRACE, FORMAT_FOLDED, FORMAT_PROMETHEUS };

enum time_style { TIME_MONOTONIC, TIME_WALL, TIME_ELAPSED };

typedef VEC(const char *) name_list;

struct target {
	pid_list pids;
	name_list names;     // of processes, from -p
	size_t matched_pids; // so many of the last pids were found by those names
	name_list files;     // only list takes several; `file` is the first
	const char *file, *cgroup, *user;
	char **command;
	bool follows, waits, is_all;
};

struct query {
	enum command command;
	struct target target;
	VEC(struct pattern) patterns; // for latency, START and END
	signature_list signatures;
	bool is_raw, has_stack;

	struct expression filter, value, pair_key; // each absent if it has no root
	expression_list fields;			   // --print, or --by
	uint32_t string_max, keys_max;

	uint64_t limit, duration_ns, interval_ns, top, slowest;
	bool has_over;
	uint64_t over_ns;
	enum format format;
	enum time_style time_style;
	const char *output;
};

// Whether hits or spans come out one by one, and not as a summary.
static inline bool query_streams(const struct query *query)
{
	return query->command == COMMAND_TRACE || query->has_over || query->slowest;
}

static inline bool query_has_histograms(const struct query *query)
{
	return query->command == COMMAND_HIST ||
	       (query->command == COMMAND_LATENCY && !query_streams(query));
}

// Whether a record ends with a value: a sum's term, a histogram's sample or a span's duration.
static inline bool query_has_value(const struct query *query)
{
	return query->value.root || query->command == COMMAND_LATENCY;
}

static inline bool query_has_source(const struct query *query, bool is_tracepoint)
{
	vec_each(pattern, &query->patterns)
		if (pattern->is_tracepoint == is_tracepoint)
			return true;
	return false;
}

static inline bool target_has_processes(const struct target *target)
{
	return target->pids.count || target->cgroup || target->command;
}

// `pid` points into the target's pids. It is no error if a process that was found by name has
// exited.
static inline bool target_matched_by_name(const struct target *target, const pid_t *pid)
{
	return pid >= target->pids.items + target->pids.count - target->matched_pids;
}
