// Tells from a process's files whether it may make calls that pages of ours would get in the way
// of. Those pages outlast the run, so it is not enough to watch for the calls.
#pragma once

#include "target/space.h"

enum memory_call {
	CALLS_SBRK = 1, // and unlike glibc's malloc, it may have no other way to get memory
	CALLS_MLOCKALL = 2,
};

// Remembers the files that it has read. It starts as NULL.
struct known_callers;

// These return a set of enum memory_call.
unsigned memory_calls_of_file(int fd);
unsigned memory_calls_of_process(struct known_callers **known, const struct space *space);
void known_callers_free(struct known_callers **known);
