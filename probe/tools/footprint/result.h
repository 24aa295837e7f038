// What a measurement found.
#pragma once

#include "tools/footprint/names.h"
#include "tools/footprint/tree.h"

enum list_kind { LIST_FUNCTIONS, LIST_SYSCALLS, LIST_KINDS };

enum loss_kind {
	LOSS_RECORDS,
	LOSS_UNTRACED_SYSCALLS,
	LOSS_FUNCTIONS,
	LOSS_PROCESS_EVENTS,
	LOSS_CGROUP,
	LOSS_SKIPPED,
	LOSS_KINDS,
};

// What one service reached.
struct footprint {
	name_list lists[LIST_KINDS];
	uint64_t lost[LOSS_KINDS];
	struct tree tree;
};

enum ending { ENDED_BY_EXIT, ENDED_BY_LOAD, ENDED_BY_DURATION, ENDED_BY_SIGNAL };
enum { STATUS_NONE = -1 };

struct run {
	struct footprint *footprints; // by service
	uint64_t duration_ns;
	enum ending ending;
	// Exit statuses as a shell gives them. STATUS_NONE means that there was no such process, or
	// that it did not end by itself.
	int load_status, command_status;
};

struct result {
	VEC(struct run) runs;
	size_t service_count;
	struct footprint *unions; // by service, over all runs; their trees are empty
	time_t started;
};

// How the size of one list varied over the runs.
struct spread {
	size_t least, most;
	size_t in_every_run, in_any_run;
	double mean;
};

// The start of the list's file name, and what it holds.
extern const struct list_names {
	const char *file_prefix, *key;
} list_names[LIST_KINDS];

void result_init(struct result *result, size_t service_count);
// An empty run, to fill and then to add or to free.
struct run result_new_run(const struct result *result);
void result_add_run(struct result *result, const struct run *run);
void result_free_run(const struct result *result, struct run *run);
struct spread result_spread(const struct result *result, size_t service, enum list_kind kind);
bool result_is_complete(const struct result *result);
bool footprint_is_complete(const struct footprint *footprint);
void result_free(struct result *result);
