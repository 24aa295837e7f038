// What Linux and its C library define for every program. Each part is made on first use, lasts for
// ever, and may be asked for by any thread.
#pragma once

#include "query/type.h"

// Each error has its name for its number and for the negative of that.
const struct enumeration *system_errno_names(void);
// For the result of a system call, where only a negative number is an error.
const struct enumeration *system_result_names(void);
// An error such as ENOENT, with its positive number; or NULL.
const struct enumerator *system_find_errno(const char *name);
// The number of a system call, with the names for this machine's programs of that pointer size.
const struct type *system_call_type(uint8_t pointer_size);
// Whether these are the system calls of one pointer size, and the other has a call of this name.
bool system_call_is_of_other_abi(const struct enumeration *names, const char *name);
// A type of signatures/system.h, such as "struct timespec"; or NULL.
const struct type *system_find_type(const char *name);
