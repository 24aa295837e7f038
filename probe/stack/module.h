// The files that processes map. Each is held once, however many map it, and read at first need.
#pragma once

#include "stack/module_image.h"
#include "stack/unwinder.h"

#include <uthash.h>

// A file that is rewritten in place, or gets the number of a deleted one, is another module.
struct module_key {
	uint64_t device, inode, size, changed_ns;
};

struct code_point {
	const char *name;
	struct frame_rule *rule; // NULL where there is no CFI
	bool is_outermost;
	uint64_t offset;
	UT_hash_handle hh;
};

struct module {
	struct module_key key;
	size_t users;
	char *path;
	int fd; // until it is read
	unsigned head_hash;
	struct module_root *root;
	bool is_file, is_read;
	struct module_image image;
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
	struct module_name *names;
};

// NULL for anonymous memory. The others take that too.
struct module *module_get(struct module_table *table, const struct code_mapping *mapping);
void module_hold(struct module *module);
void module_release(struct module_table *table, struct module *module);
// All modules must have been released.
void module_table_free(struct module_table *table);

// Reading is slow but touches only the image, so others may use the table meanwhile.
void module_read(struct module *module);
void module_finish_reading(struct module_table *table, struct module *module);
// The point lives as long as the module, and its name as long as the table. Equal names are the
// same pointer.
const struct code_point *module_point(struct module_table *table, struct module *module,
				      uint64_t offset);
