// The files that processes map. Each is held once, however many map it, and read at first need.
#pragma once

#include "stack/module_image.h"
#include "stack/names.h"
#include "stack/source_frames.h"
#include "stack/unwinder.h"

#include <uthash.h>

// A file that is rewritten in place, or gets the number of a deleted one, is another module.
struct module_key {
	uint64_t device, inode, size, changed_ns;
};

struct point_key {
	uint64_t offset, has_lines;
};

struct code_point {
	struct point_key key;
	UT_hash_handle hh;
	struct frame_rule *rule; // NULL where there is no CFI
	bool is_outermost;
	size_t name_count;
	const char *names[]; // of the functions that were inlined there, and then of its own
};

struct module {
	struct module_key key;
	size_t users;
	char *path;
	int fd; // until its DWARF is opened
	unsigned head_hash;
	struct module_root *root;
	bool is_file, is_read;
	// The rest, but for the links, belongs to the thread that unwinds.
	bool has_image, has_source, has_told_of_lines;
	struct module_image image;
	struct source_frames source;
	struct code_point *points;
	struct module *prev, *next; // among the idle
	UT_hash_handle hh;
};

// A zeroed table is empty.
struct module_table {
	struct module *modules;
	struct module *idle; // read but unused, oldest first
	size_t idle_count;
	struct module_root *roots;
};

// NULL for anonymous memory. The others take that too.
struct module *module_get(struct module_table *table, const struct code_mapping *mapping);
void module_hold(struct module *module);
void module_release(struct module_table *table, struct module *module);
// All modules must have been released.
void module_table_free(struct module_table *table);

// NULL unless module_add_point has made it. It lives as long as the module.
const struct code_point *module_find_point(const struct module *module, struct point_key key);

// These are slow, but others may use the table meanwhile if the module is held. They read what they
// need of the file, and module_finish_reading must follow.
struct module_image *module_image_of(struct module *module);
void module_read_all(struct module *module);
void module_add_point(struct module *module, struct name_table *names, struct point_key key);
// Such as "main+0x10", or NULL if the link-time address is outside the file.
const char *module_name_address(struct module *module, struct name_table *names, uint64_t address);

void module_finish_reading(struct module_table *table, struct module *module);
