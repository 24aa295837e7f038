#pragma once

#include "tools/footprint/names.h"

// Adds the name that seccomp and strace give to the system call of this number.
void syscall_add_name(name_list *list, int abi, int number);
