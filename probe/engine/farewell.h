// Closing a link waits for grace periods. At the end of a run, short-lived children do that
// waiting.
#pragma once

#include "common/uprobe.h"

// Returns once the breakpoints are out. Each of these empties its list.
void farewell_close(fd_list *links);
// Returns at once.
void farewell_leave(fd_list *fds);
