// Names and unwinds the frames of Java methods, whether they are interpreted or compiled. It only
// reads the JVM's memory, and needs none of its flags.
#pragma once

#include "stack/module_image.h"
#include "stack/names.h"

struct hotspot;

// The arguments are as for hotspot_layout_read, and `memory` stays the caller's. NULL if the JVM is
// gone, or is not of a known kind.
struct hotspot *hotspot_open(int memory, struct module_image *library, uint64_t bias);
void hotspot_free(struct hotspot *jvm);

// Returns the name of the frame whose code is at `address`, and makes it its own caller. If that is
// no code of the JVM, it returns NULL and does nothing. What it has read of the JVM by a little
// before `time_ns` counts as true.
const char *hotspot_step(struct hotspot *jvm, struct name_table *names, uint64_t address,
			 uint64_t time_ns, struct frame *frame, const struct stack_copy *copy,
			 enum step *step);
