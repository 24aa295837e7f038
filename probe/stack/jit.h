// The code that one process has made itself, and that is in no file.
#pragma once

#include "stack/hotspot.h"
#include "stack/perf_map.h"

struct jit {
	size_t users;
	uint64_t since_ns; // when the process was first seen to have such code
	pid_t pid;
	// The rest belongs to the thread that unwinds.
	int memory;
	struct perf_map map;
	uint64_t updated_ns;
	bool has_sought_jvm, is_jvm, has_exited;
	struct hotspot *jvm; // NULL unless it is one that can be read
};

// What the JIT compilers of all processes share.
struct jit_context {
	struct name_table *names;
	bool has_advised;
};

// Whether a mapping of code with this path can be a JIT compiler's.
bool jit_may_own(const char *path);
// Opens what it may need later, through a live thread of the process. It has one user.
struct jit *jit_new(pid_t pid, pid_t thread, uint64_t time_ns);
// It takes NULL too.
void jit_release(struct jit *jit);
// Says that the process has libjvm.so, whose addresses are `bias` higher there.
void jit_set_jvm(struct jit *jit, struct module_image *library, uint64_t bias);

// The name of the code at this address, as of `time_ns` or later; or NULL.
const char *jit_name(struct jit *jit, struct jit_context *context, uint64_t address,
		     uint64_t time_ns);
// Takes the step. For the first frame that gets no name, it tells the user how to get one.
void jit_step(struct jit *jit, struct jit_context *context, struct jit_frame *frame);
