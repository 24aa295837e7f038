// Runs the real stub in the test's own process, on the questions of machine_fixture.h.
#pragma once

#include "machine_fixture.h"
#include "stub/state.h"

// The stub and its window, as a traced process has them.
struct stub_copy {
	char *start;
	size_t size;
	struct window *window;
	struct window_memory *memory;
};

// Makes `tested` read from a stub too, which serves the sites that it has so far. machine_fire
// then stands for a uprobe.
extern struct stubs *tested_stubs;
struct stub_copy *stub_start(bool follows);
// For another process that the run traces.
struct stub_copy *stub_add_copy(pid_t pid);
// The .fini of a suite.
void stub_stop(void);

// Code that calls the stub as a patched site does, and returns.
const void *stub_thunk(const struct stub_copy *copy, int site);
// The values go into the first two registers.
void stub_fire(const void *thunk, uint64_t first, uint64_t second);
