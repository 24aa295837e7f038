// Names and unwinds the frames of Java methods, whether they are interpreted or compiled. It only
// reads the JVM's memory, and needs none of its flags.
#pragma once

#include "stack/module_image.h"
#include "stack/names.h"

struct hotspot;

// One step up a stack, through code that is in no file.
struct jit_frame {
	uint64_t address, time_ns;
	const struct stack_copy *copy;
	struct frame *frame; // becomes its own caller
	name_list *names;    // is empty, and gets those of the frame, innermost first
	enum step step;	     // how that went
};

// The arguments are as for hotspot_layout_read, and `memory` stays the caller's. NULL if the JVM is
// gone, or is not of a known kind.
struct hotspot *hotspot_open(int memory, struct module_image *library, uint64_t bias);
void hotspot_free(struct hotspot *jvm);

// Takes the step, unless that is no code of the JVM. What it has read of the JVM a little before
// the frame's time counts as true.
bool hotspot_step(struct hotspot *jvm, struct name_table *names, struct jit_frame *frame);
