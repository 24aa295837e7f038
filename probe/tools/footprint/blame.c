#include "tools/footprint/blame.h"

#include <string.h>

// A record's flags mirror the preempt count, which interrupt code raises a little after it begins
// and lowers a little before it ends. These run in the gap, as does all that they call there.
// So do the tracing hooks, which a service meets only because it is being measured.
// A name stands for its compiler-made variants too; * ends a prefix.
static const char *const foreign_with_callees[] = {
	"irq_enter",	     "irq_enter_rcu",	 "irq_exit",	       "irq_exit_rcu",
	"__irq_exit_rcu",    "invoke_softirq",	 "do_softirq",	       "do_softirq_own_stack",
	"__do_softirq",	     "____do_softirq",	 "handle_softirqs",    "irqentry_enter",
	"irqentry_nmi_*",    "common_interrupt", "spurious_interrupt", "sysvec_*",
	"fred_sysvec_*",     "exc_nmi",		 "el1_interrupt",      "do_interrupt_handler",
	"call_on_irq_stack", "bpf_trace_run*",	 "__bpf_trace_*",      "__traceiter_*",
	"trace_pid_list_*",
};

// These are foreign too, but go on to the thread's own work: scheduling, seccomp or audit.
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

static bool opens_foreign_work(const char *name)
{
	return matches_any(name, foreign_with_callees, LENGTH(foreign_with_callees));
}

bool blame_is_foreign_name(const char *name)
{
	return opens_foreign_work(name) || matches_any(name, foreign_alone, LENGTH(foreign_alone));
}

void blame_table_init(struct blame_table *table, const struct symbols *symbols)
{
	table->symbols = symbols;
	table->opens_foreign_work = xcalloc(symbols->by_address.count + 1, 1);
	for (size_t i = 0; i < symbols->by_address.count; i++)
		table->opens_foreign_work[i] =
			opens_foreign_work(symbols->by_address.items[i].name);
}

void blame_table_free(struct blame_table *table)
{
	free(table->opens_foreign_work);
	table->opens_foreign_work = NULL;
}

static bool is_on_trail(const struct blame_trail *trail, const struct symbol *function)
{
	for (size_t i = 0; i < trail->count; i++)
		if (trail->functions[i] == function)
			return true;
	return false;
}

bool blame_is_own_call(const struct blame_table *table, struct blame_trail *trail,
		       const struct call *call)
{
	const struct symbol *caller, *callee;

	if (call->flags & CALL_IN_INTERRUPT)
		return false;
	// The gaps keep interrupts off, so a call with them on comes after any trail has ended.
	if (!(call->flags & CALL_IRQS_OFF))
		trail->count = 0;
	caller = symbols_holding(table->symbols, call->return_address - 1);
	if (!caller || !(table->opens_foreign_work[caller - table->symbols->by_address.items] ||
			 is_on_trail(trail, caller))) {
		trail->count = 0;
		return true;
	}
	callee = symbols_holding(table->symbols, call->address);
	if (trail->count < LENGTH(trail->functions) && !is_on_trail(trail, callee))
		trail->functions[trail->count++] = callee;
	return false;
}
