// The breakpoints around a call that show when it has returned, whatever code it has ended in. They
// serve all functions; bpf/machine/tail_calls.h says how.
#pragma once

#include "code/code.h"

struct caller_point {
	uint64_t address;
	bool is_return_site; // or else whatever was called in this frame before is over
	bool is_go;
	uint16_t stack_words; // that the caller has yet to push before the call
};

typedef VEC(struct caller_point) caller_point_list;

// Appends the points for calls with this return address. Returns false if there can be none.
bool caller_points_add(caller_point_list *points, struct code *code, uint64_t return_address);
