// Stands in for a launched command toward the shell: passes signals on to it, stops when it stops,
// and exits as it does.
#pragma once

#include "target/launch.h"

// Call just after launch_prepare, so that the command inherits none of the handlers.
void launch_signals_install(struct launch *launch);
// Call before the launch is freed.
void launch_signals_forget(void);
// As a shell would give it.
int launch_exit_status(const struct launch *launch);
