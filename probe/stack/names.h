// The names of frames, each kept once, so that equal names are the same pointer.
#pragma once

#include "common/index.h"
#include "common/memory.h"

typedef VEC(const char *) name_list;

// A zeroed table is empty.
struct name_table {
	struct index index;
};

// The result lives as long as the table.
const char *names_intern(struct name_table *table, const char *text);
void names_free(struct name_table *table);
