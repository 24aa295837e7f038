// Runtimes whose probes fire only under some condition.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct quirk {
	char *provider, *name; // globs
	const char *advice;
	const char *setting; // that turns them on, in the command line or the environment; or NULL
};

// NULL if the probe has none.
const struct quirk *quirk_of(const char *provider, const char *name);
// Whether the process was started with the quirk's setting.
bool quirk_is_switched_on(const struct quirk *quirk, pid_t pid);
// Whether it is an interpreter, which makes a call without a new frame on the stack.
bool quirk_nests_in_frame(const char *provider);
