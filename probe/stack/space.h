// What each process had mapped, and when.
#pragma once

#include "stack/jit.h"
#include "stack/module.h"

struct region {
	uint64_t start, end, offset;
	struct module *module;
	uint64_t since_ns, until_ns;
};

// One program in one process: from a fork or an exec to an exec or the exit.
struct space {
	uint64_t born_ns, ended_ns;
	uint64_t changed_ns;
	// Names the regions as they are from changed_ns on. It is never used for any others.
	uint64_t layout;
	uint64_t address_bits;	    // of all its regions, or-ed
	VEC(struct region) regions; // oldest first
	struct jit *jit;	    // NULL unless it has code outside any ELF file
};

// A zeroed table is empty.
struct space_table {
	struct module_table modules;
	struct space_history *histories;
	uint64_t last_layout;
	uint64_t first_end_ns; // nothing that is kept ended before this
};

// `thread` is a live one of the process, or 0.
void spaces_map(struct space_table *table, pid_t pid, pid_t thread, uint64_t time_ns,
		const struct code_mapping *mapping);
void spaces_fork(struct space_table *table, pid_t parent, pid_t child, uint64_t time_ns);
void spaces_exec(struct space_table *table, pid_t pid, uint64_t time_ns);
void spaces_exit(struct space_table *table, pid_t pid, uint64_t time_ns);
void spaces_forget_before(struct space_table *table, uint64_t time_ns);
void spaces_free(struct space_table *table);

// These return NULL for what is unknown. The results hold until the table changes.
struct space *spaces_find(const struct space_table *table, pid_t pid, uint64_t time_ns);
const struct region *space_region_at(const struct space *space, uint64_t address, uint64_t time_ns);
