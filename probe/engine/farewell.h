// Closing a multi link takes its breakpoints out at once, and then waits a tenth of a second for
// grace periods, which is most of a short run. Short-lived children do that waiting for us.
#pragma once

#include "common/uprobe.h"

// Returns when no breakpoint of the links is left. Closes and empties both lists.
void farewell_close(fd_list *links, fd_list *others);
