// A private ftrace instance that runs the function tracer for one service.
#pragma once

#include "common/procfs.h"
#include "tools/footprint/names.h"

#include <stdint.h>
#include <tracefs.h>

struct instance {
	struct tracefs_instance *handle;
	// Its free_buffer file. While that is open, the kernel lets no other run remove the
	// instance.
	int free_buffer_fd;
};

// Removes the instances that killed runs left behind.
void instances_sweep(void);

// The new instance traces no thread, and records nothing until it is switched on. Call
// instance_destroy whatever this returns.
int instance_create(struct instance *instance, size_t service, size_t buffer_kb);
int instance_begin_tracer(struct instance *instance);
int instance_switch(struct instance *instance, bool on);
// Adds the threads that it does not trace yet, and returns how many those were. ftrace adds their
// future children by itself.
int instance_add_threads(struct instance *instance, const pid_list *threads);
// Mutes functions: it adds them to set_ftrace_notrace, so that they are no longer traced. `numbers`
// has a line for each, with the number of its line in available_filter_functions.
int instance_mute(struct instance *instance, const char *numbers);
int instance_read_muted(struct instance *instance, name_list *names);
// Adds to `lost` the number of records that did not fit into the CPU's buffer.
int instance_count_lost(const struct instance *instance, int cpu, uint64_t *lost);
void instance_destroy(struct instance *instance);
