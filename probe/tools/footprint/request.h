// kfootprint's command line: a measurement, or a diff.
#pragma once

#include "common/memory.h"

#include <stdint.h>

enum service_kind { SERVICE_PROCESS, SERVICE_CGROUP, SERVICE_COMMAND };

struct service {
	char *name;
	enum service_kind kind;
	const char *target; // as given: a pid, a folder or a program
	pid_t pid;
};

struct request {
	VEC(struct service) services;
	char **command;	  // of the last service, or NULL
	const char *load; // or NULL
	const char *output;
	uint64_t duration_ns; // or 0
	size_t repeat;
	size_t buffer_kb; // or 0
	bool syscalls_only;
};

struct diff_request {
	const char *left, *right;
};

// Both exit with EXIT_USAGE on a wrong call. For a diff, argv[0] is the word "diff".
void request_parse(struct request *request, int argc, char **argv);
struct diff_request request_parse_diff(int argc, char **argv);
void request_free(struct request *request);
