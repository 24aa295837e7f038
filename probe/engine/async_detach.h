// Closing a link waits for grace periods, long after it has stopped firing. At the end of a run,
// short-lived children do that waiting, so that we can exit. Each function empties its list.
#pragma once

#include "common/uprobe.h"

// Returns once the breakpoints are out.
void async_detach_uprobes(fd_list *links);
// Returns at once.
void async_detach_tracepoints(fd_list *fds);
