// Finds out which system calls a process may make under seccomp.
#pragma once

#include "engine/engine.h"

// Those that are allowed to each of its threads, whatever their arguments are.
struct call_set call_filters_allow(const struct engine *engine, pid_t pid);
