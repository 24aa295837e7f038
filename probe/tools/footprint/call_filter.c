#include "tools/footprint/call_filter.h"

#include <string.h>

// These functions are foreign, and so is all that they call. Most are the entry and exit code of
// interrupts, which a record's flags do not reveal: the flags mirror the preempt count, and the
// kernel raises that only after an interrupt has begun, and lowers it before the interrupt ends.
// The rest are tracing hooks, which a service reaches only because it is being measured.
//
// A name also matches the compiler's variants of it, such as NAME.isra.0. A final * matches any
// rest.
static const char *const foreign_with_callees[] = {
	"irq_enter",	     "irq_enter_rcu",	 "irq_exit",	       "irq_exit_rcu",
	"__irq_exit_rcu",    "invoke_softirq",	 "do_softirq",	       "do_softirq_own_stack",
	"__do_softirq",	     "____do_softirq",	 "handle_softirqs",    "irqentry_enter",
	"irqentry_nmi_*",    "common_interrupt", "spurious_interrupt", "sysvec_*",
	"fred_sysvec_*",     "exc_nmi",		 "el1_interrupt",      "do_interrupt_handler",
	"call_on_irq_stack", "bpf_trace_run*",	 "__bpf_trace_*",      "__traceiter_*",
	"trace_pid_list_*",  "perf_trace_*",	 "trace_call_bpf",
};

// These are foreign too, but what they call is the thread's own work: scheduling, seccomp or audit.
static const char *const foreign_alone[] = {
	"raw_irqentry_exit_cond_resched",
	"dynamic_irqentry_exit_cond_resched",
	"preempt_schedule_irq",
	"arm64_preempt_schedule_irq",
	"syscall_trace_enter",
	"syscall_trace_exit",
	"syscall_exit_work",
};

static bool matches(const char *name, const char *pattern)
{
	while (*name && *name == *pattern)
		name++, pattern++;
	return *pattern == '*' || (!*pattern && (!*name || *name == '.'));
}

static bool matches_any(const char *name, const char *const *patterns, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (matches(name, patterns[i]))
			return true;
	return false;
}

static bool has_foreign_callees(const char *name)
{
	return matches_any(name, foreign_with_callees, LENGTH(foreign_with_callees));
}

bool call_filter_is_foreign_name(const char *name)
{
	return has_foreign_callees(name) || matches_any(name, foreign_alone, LENGTH(foreign_alone));
}

void call_filter_init(struct call_filter *filter, const struct symbols *symbols)
{
	filter->symbols = symbols;
	filter->has_foreign_callees = xcalloc(symbols->by_address.count + 1, 1);
	for (size_t i = 0; i < symbols->by_address.count; i++)
		filter->has_foreign_callees[i] =
			has_foreign_callees(symbols->by_address.items[i].name);
}

void call_filter_free(struct call_filter *filter)
{
	free(filter->has_foreign_callees);
	filter->has_foreign_callees = NULL;
}

static bool is_on_trail(const struct foreign_trail *trail, const struct symbol *function)
{
	for (size_t i = 0; i < trail->count; i++)
		if (trail->functions[i] == function)
			return true;
	return false;
}

bool call_filter_is_own_call(const struct call_filter *filter, struct foreign_trail *trail,
			     const struct call *call)
{
	const struct symbol *caller, *callee;

	if (call->flags & CALL_IN_INTERRUPT)
		return false;
	// An interrupt's entry and exit code runs with interrupts off. If they are on, that code
	// has ended, and its trail is out of date.
	if (!(call->flags & CALL_IRQS_OFF))
		trail->count = 0;
	// A call may be its function's last instruction, so look at the byte before the return
	// address.
	caller = symbols_holding(filter->symbols, call->return_address - 1);
	if (!caller || !(filter->has_foreign_callees[caller - filter->symbols->by_address.items] ||
			 is_on_trail(trail, caller))) {
		trail->count = 0;
		return true;
	}
	callee = symbols_holding(filter->symbols, call->address);
	if (trail->count < LENGTH(trail->functions) && !is_on_trail(trail, callee))
		trail->functions[trail->count++] = callee;
	return false;
}
