// Each returns the program's exit status.
#pragma once

#include "query/query.h"

int command_run(const struct query *query); // every command that traces
int command_list(const struct query *query);
int command_doctor(const struct query *query);
