// Finds instructions that can stand for a USDT site. Exactly one of them runs each time that the
// site's nop does, and all that the site's plans read is the same there.
#pragma once

#include "code/code.h"

enum { STAND_INS_MAX = 4 };

// There are several if the code branches first: one for each way.
struct stand_ins {
	uint64_t addresses[STAND_INS_MAX];
	size_t count;
};

struct stand_in_needs {
	uint64_t registers;
	// With READS_AT_BASE, it reads only at fixed offsets from `base`, below `end_offset`.
	enum { READS_NOTHING, READS_AT_BASE, READS_ANYWHERE } memory;
	uint8_t base;
	int64_t end_offset;
	int64_t reach; // a stand-in must be nearer to the site than this
	bool order;    // among the hits of all threads
	bool may_branch;
	bool may_pass_sites; // as no answer depends on which of a thread's hits came first
};

struct stand_in_search {
	struct code *code;
	struct stand_in_needs needs;
	// Whether a site is there.
	bool (*is_taken)(void *context, uint64_t address);
	bool (*has_room)(void *context, uint64_t address);
	void *context;
};

// Finds none, or only such that have room.
struct stand_ins stand_ins_find(const struct stand_in_search *search, uint64_t site);
