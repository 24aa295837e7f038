// Each returns the program's exit status.
#pragma once

#include "cli/request.h"

int command_run(const struct request *request); // every command that traces
int command_list(const struct request *request);
int command_doctor(const struct request *request);
