#include "stack/outside_files.h"

#include "common/clock.h"

#include <sys/eventfd.h>

#define JVM_LIBRARY "libjvm.so"

static const char unknown_name[] = "[unknown]";

// A version may follow the name, or the mark of a deleted file.
static bool is_library(const char *path, const char *name)
{
	return strncmp(basename(path), name, strlen(name)) == 0;
}

void outside_files_note_mapping(struct unwinder *unwinder, pid_t pid,
				const struct code_mapping *mapping)
{
	if (!is_library(mapping->path, JVM_LIBRARY))
		return;
	unwinder->jvm_pid = pid;
	eventfd_write(unwinder->news_fd, 1);
}

// Its module is NULL if there is none.
static struct region region_of_library(const struct walk *walk, const char *name)
{
	if (walk->space)
		vec_each(region, &walk->space->regions)
			if (region->module && is_library(region->module->path, name))
				return *region;
	return (struct region){ 0 };
}

// The library is mapped before any code that it makes.
static void seek_jvm(struct unwinder *unwinder, struct walk *walk)
{
	struct jit *jit = walk_jit(walk);
	struct region library;
	uint64_t bias;

	if (!jit || jit->has_sought_jvm)
		return;
	jit->has_sought_jvm = true;
	if (!(library = region_of_library(walk, JVM_LIBRARY)).module)
		return;
	walk_start_reading(unwinder, library.module, jit);
	if (region_bias(&library, &bias))
		jit_set_jvm(jit, &library.module->image, bias);
	walk_end_reading(unwinder, walk, library.module, jit);
}

static void read_ahead(struct unwinder *unwinder, struct walk *walk, const char *library)
{
	struct module *module = region_of_library(walk, library).module;

	if (!module)
		return;
	walk_start_reading(unwinder, module, NULL);
	module_read_all(module);
	walk_end_reading(unwinder, walk, module, NULL);
}

int unwinder_fd(const struct unwinder *unwinder)
{
	return unwinder->news_fd;
}

void unwinder_read_ahead(struct unwinder *unwinder)
{
	pthread_mutex_lock(&unwinder->lock);
	while (unwinder->jvm_pid) {
		struct walk walk = { .pid = unwinder->jvm_pid, .time_ns = NEVER };

		unwinder->jvm_pid = 0;
		eventfd_read(unwinder->news_fd, &(eventfd_t){ 0 });
		walk_find_space(unwinder, &walk);
		read_ahead(unwinder, &walk, JVM_LIBRARY);
		seek_jvm(unwinder, &walk);
		read_ahead(unwinder, &walk, "libc.so");
	}
	pthread_mutex_unlock(&unwinder->lock);
}

enum step outside_files_step(struct unwinder *unwinder, struct walk *walk, uint64_t address,
			     struct frame *frame)
{
	struct jit_frame outside = { address, walk->time_ns, &walk->copy, frame,
				     .names = &unwinder->jit_names };
	struct jit *jit;

	outside.names->count = 0;
	seek_jvm(unwinder, walk);
	if ((jit = walk_jit(walk))) {
		walk_start_reading(unwinder, NULL, jit);
		jit_step(jit, &unwinder->jits, &outside);
		walk_end_reading(unwinder, walk, NULL, jit);
	} else {
		outside.step = frame_step(frame, NULL, &walk->copy);
	}
	if (!outside.names->count)
		vec_push(outside.names, unknown_name);
	return outside.step;
}
