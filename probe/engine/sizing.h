// The handler's settings and the sizes of its maps, as a query needs them.
#pragma once

#include "bpf/control.h"
#include "query/query.h"

struct sizing {
	struct settings settings;
	uint32_t record_size; // of a slot's buffer
	uint32_t ring_size, table_rows, span_pieces;
};

static inline bool scope_has_members(enum scope scope)
{
	return scope != SCOPE_EVERYONE && scope != SCOPE_CGROUP;
}

int sizing_for(struct sizing *sizing, const struct query *query);
