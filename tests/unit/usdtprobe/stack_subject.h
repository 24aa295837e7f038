// Stacks of the programs in stacks/, taken from runs that are over.
#pragma once

#include "stack/unwinder.h"
#include "stacks/dump.h"

#define SUBJECTS BUILD_DIR "/tests/stacks/"

struct subject {
	struct dump dump;
	char stack[40000];
	size_t stack_size;
};

// The result holds until the next call.
struct subject *subject_run(const char *command);
// Reports the code in a /proc/PID/maps. `replacement`, unless NULL, stands in for the subject's
// file.
void subject_map(struct unwinder *unwinder, const char *maps, pid_t pid, uint64_t time_ns,
		 const char *replacement);
const struct stack *subject_unwind(struct unwinder *unwinder, const struct subject *subject,
				   pid_t pid, uint64_t time_ns);
const struct stack *subject_unwind_with_lines(struct unwinder *unwinder,
					      const struct subject *subject);
// "inner outer main", with " ..." if it is cut. The result holds until the next call.
const char *stack_text(const struct stack *stack);
