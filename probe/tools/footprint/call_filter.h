// Tells a service's own kernel calls from foreign ones. ftrace attributes a call to whichever
// thread is on the CPU, so it also records the interrupts that hit that thread, and our own tracing
// hooks.
#pragma once

#include "tools/footprint/symbols.h"

// The bits of a record's common_flags. The kernel calls them TRACE_FLAG_*.
enum {
	CALL_IRQS_OFF = 0x01,
	CALL_IN_HARDIRQ = 0x08,
	CALL_IN_SOFTIRQ = 0x10,
	CALL_IN_NMI = 0x40,
	CALL_IN_INTERRUPT = CALL_IN_HARDIRQ | CALL_IN_SOFTIRQ | CALL_IN_NMI,
};

struct call {
	uint64_t address, return_address;
	uint8_t flags;
};

// It never changes once it is made, so the readers of all CPUs share it.
struct call_filter {
	const struct symbols *symbols;
	uint8_t *has_foreign_callees; // by position in symbols->by_address
};

// The foreign functions that one CPU has entered since the service's last own call. Whatever one of
// them calls is foreign too.
struct foreign_trail {
	const struct symbol *functions[64];
	size_t count;
};

void call_filter_init(struct call_filter *filter, const struct symbols *symbols);
void call_filter_free(struct call_filter *filter);
// Each CPU needs a trail of its own, and its calls must be given in order.
bool call_filter_is_own_call(const struct call_filter *filter, struct foreign_trail *trail,
			     const struct call *call);
// Whether the function is never a service's own, whoever calls it.
bool call_filter_is_foreign_name(const char *name);
