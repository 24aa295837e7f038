// Finds the processes that -p names.
#pragma once

#include "target/target.h"

// Appends the processes of each of the target's names to its pids, and says which they are.
// Returns -1, after suggesting other names, if a name matches none.
int process_names_resolve(struct target *target);
