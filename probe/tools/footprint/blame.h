// Decides whether a traced call is the service's own work, or was only charged to its thread.
#pragma once

#include "tools/footprint/symbols.h"

// Of a record's flags, from the kernel's trace_events.h.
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

// What is known of every function; shared by all CPUs.
struct blame_table {
	const struct symbols *symbols;
	uint8_t *opens_foreign_work; // by position in symbols->by_address
};

// The foreign functions that one CPU has entered since the service's last own call.
struct blame_trail {
	const struct symbol *functions[64];
	size_t count;
};

void blame_table_init(struct blame_table *table, const struct symbols *symbols);
void blame_table_free(struct blame_table *table);
// Takes one CPU's calls in order.
bool blame_is_own_call(const struct blame_table *table, struct blame_trail *trail,
		       const struct call *call);
// Whether the function is never a service's own, whoever calls it.
bool blame_is_foreign_name(const char *name);
