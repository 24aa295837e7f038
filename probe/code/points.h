// Where the breakpoints go that tell of a function's calls, and what a hit on each one means.
//
// No return address is ever changed. A return is seen at the instruction that makes it, and after a
// tail call that is another function's. Whether such a hit is this function's depends on the call,
// so the handler remembers calls by their frame and return address. If a tail call cannot be
// followed, the return is seen in the caller (callers.h).
#pragma once

#include "code/body.h"
#include "code/callers.h"

enum point_kind {
	POINT_CALLER, // behind a call to the function, where nothing else leads
	POINT_ENTRY,
	POINT_INLINED,
	POINT_RETURN,
	POINT_TAIL_JUMP, // the function leaves for code that is not followed
	POINT_LOOP,	 // it jumps back to its entry
	POINT_UNWIND,	 // see unwinding.h
};

enum gate {
	GATE_OPEN,
	GATE_REMEMBER, // no hit: the call is only remembered
	GATE_EXPECT,   // the same, and its return address must be armed
	GATE_DEFER,    // a remembered call is a hit once it gets to its return address
	GATE_REQUIRE,  // a hit if the call is remembered; the rest forget it too
	GATE_REFUSE,   // a hit unless it is remembered
	GATE_FORGET,   // always a hit
};

struct point {
	enum point_kind kind;
	enum gate gate;
	uint64_t address;
	unsigned distance; // as in struct body_part
	bool is_emulated;
	bool ends_all_calls; // of its goroutine

	// What the instructions since the call's start, or since its return, have done.
	int32_t stack_growth;
	uint64_t changed_registers;

	// A jump counts only if it is taken, and leaves these ranges.
	struct condition condition;
	bool has_pointer;
	struct operand pointer;
	struct address_range inside[2];
};

struct points {
	VEC(struct point) list;
	// These are known once its returns are, and must then be set for its entry too.
	bool has_tail_calls, may_defer, never_returns;

	// Of a function that may defer: its direct calls, and whether it has no others.
	caller_point_list callers;
	address_list return_addresses;
	bool has_all_callers;

	const char *obstacle; // why there are no points, as a phrase; or NULL
	uint64_t obstacle_address;
};

// What a breakpoint must come before.
struct needs {
	uint64_t registers; // any change to these
	bool memory;	    // any store outside of the function's own frame
	// The markers of USDT probes and the entries of inlined copies, sorted. A point keeps its
	// order with those.
	const address_list *markers;
	bool is_patched; // so that single steps cost nothing
};

// Each fills in `points`, which must be freed.
void points_at_entry(struct points *points, struct code *code, uint64_t entry,
		     const struct needs *needs);
// `at_span_end` is NULL unless only spans want the returns. They may then be seen a little earlier,
// or in the callers.
void points_at_returns(struct points *points, struct code *code, uint64_t entry,
		       const address_list *cold_parts, const struct needs *at_entry,
		       const struct needs *at_span_end);
void points_at_inlined_copy(struct points *points, struct code *code, uint64_t address);
void points_free(struct points *points);

// Appends the functions that an IFUNC's resolver chooses from. Returns false if it may choose
// others.
bool ifunc_candidates(const struct code *code, uint64_t resolver, address_list *candidates);
