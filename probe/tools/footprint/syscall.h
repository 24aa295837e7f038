#pragma once

#include "tools/footprint/names.h"

// Adds the name that seccomp and strace give to a slot of footprint_state.syscalls.
void syscall_add_name(name_list *list, int abi, int slot);
