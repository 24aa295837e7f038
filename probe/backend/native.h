// The step machine as a back end in this process. Its caller makes the hits. It needs no privilege,
// and serves one thread.
#pragma once

#include "backend/backend.h"
#include "plan/plan.h"
#include "record/sleeps.h"

// Copies bytes from within one page of the process that has hit. Unless `may_fault`, it fails for a
// page that is not in memory now.
typedef bool memory_reader(void *context, void *to, size_t size, uint64_t address, bool may_fault);

// All that the machine may ask about a hit.
struct native_hit {
	uint64_t registers[MACHINE_REGISTERS];
	uint64_t time_ns, thread_base;
	uint64_t thread_start; // differs between threads that have had the same tid
	struct off_cpu off_cpu;
	uint32_t pid, tid, uid, cpu;
	char comm[COMM_SIZE];
	memory_reader *read;
	void *context;
	// In a replay, this takes the place of `read`, and spans pair only if they have the same
	// salt.
	struct recorded_memory *recorded;
	uint64_t span_salt;
};

struct native;

// The plan must outlive it, and keep its steps. Sites may still be added, up to STEPS_MAX steps.
struct native *native_new(const struct plan *plan, const struct sizing *sizing);
struct backend *native_backend(struct native *native);
// Runs the plans of the site for which plan_add has returned `first_plan`.
void native_run(struct native *native, uint32_t first_plan, const struct native_hit *hit);
// The two halves of that. The first takes in what the plan has gained. The second leaves the
// machine's registers as they are.
void native_take_plan(struct native *native);
void native_run_recorded(struct native *native, uint32_t first_plan, const struct native_hit *hit);
// Sends the sleep as one of `thread`, if the thread that is to make this hit is inside a span.
void native_run_sleep(struct native *native, const struct native_hit *hit, uint32_t thread,
		      const struct sleep *sleep);
void native_free(struct native *native);
