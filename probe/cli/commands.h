// Each returns the program's exit status.
#pragma once

#include "cli/common/options.h"
#include "cli/request.h"

int command_run(const struct request *request); // every command that traces
int command_list(const struct request *request);
int command_doctor(const struct request *request);
// The same with -r.
int command_replay(const struct request *request);
int command_list_recordings(const struct request *request);
int command_report(const struct request *request);

static inline int exit_status_of(int error)
{
	return error == -EUSAGE ? EXIT_USAGE : error ? EXIT_FAILURE : EXIT_SUCCESS;
}
