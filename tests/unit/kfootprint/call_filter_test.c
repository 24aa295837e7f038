#include "tools/footprint/call_filter.h"

#include <criterion/criterion.h>

enum {
	READ = 0x100,
	IRQ_EXIT = 0x200,
	WAKE = 0x300,
	LOCK = 0x400,
	SYSCALL_HOOK = 0x500,
	SECCOMP = 0x600
};
enum { BOTTOM_HALVES_OFF = 0x80 };

static struct symbols symbols;
static struct call_filter filter;
static struct foreign_trail trail;

static void prepare(void)
{
	symbols_parse(
		&symbols,
		xstrdup("100 T vfs_read\n200 t __irq_exit_rcu.part.0\n300 T wake_up_process\n"
			"400 T _raw_spin_lock\n500 t syscall_trace_enter\n600 T __secure_computing\n"),
		xstrdup(""));
	call_filter_init(&filter, &symbols);
}

static void release(void)
{
	call_filter_free(&filter);
	symbols_free(&symbols);
}

TestSuite(call_filter, .init = prepare, .fini = release);

static bool is_own(uint64_t caller, uint64_t callee, uint8_t flags)
{
	return call_filter_is_own_call(&filter, &trail,
				       &(struct call){ callee, caller + 0x20, flags });
}

Test(call_filter, flags_tell_interrupts_from_disabled_ones)
{
	cr_expect_not(is_own(READ, LOCK, CALL_IN_HARDIRQ));
	cr_expect_not(is_own(READ, LOCK, CALL_IN_SOFTIRQ));
	cr_expect_not(is_own(READ, LOCK, CALL_IN_NMI));
	cr_expect(is_own(READ, LOCK, CALL_IRQS_OFF | BOTTOM_HALVES_OFF));
}

Test(call_filter, all_below_an_interrupts_exit_is_foreign)
{
	cr_expect_not(is_own(IRQ_EXIT, WAKE, CALL_IRQS_OFF));
	cr_expect_not(is_own(WAKE, LOCK, CALL_IRQS_OFF));
}

Test(call_filter, the_same_calls_count_once_the_service_makes_them)
{
	is_own(IRQ_EXIT, WAKE, CALL_IRQS_OFF);
	cr_expect(is_own(READ, WAKE, CALL_IRQS_OFF));
	cr_expect(is_own(WAKE, LOCK, CALL_IRQS_OFF));
	is_own(IRQ_EXIT, WAKE, CALL_IRQS_OFF);
	cr_expect(is_own(WAKE, LOCK, 0));
}

Test(call_filter, a_call_that_ends_its_function_is_still_that_functions)
{
	cr_expect_not(call_filter_is_own_call(&filter, &trail,
					      &(struct call){ LOCK, WAKE, CALL_IRQS_OFF }));
}

Test(call_filter, seccomp_counts_though_its_caller_does_not)
{
	cr_expect(call_filter_is_foreign_name("syscall_trace_enter.constprop.0"));
	cr_expect(is_own(SYSCALL_HOOK, SECCOMP, 0));
}

Test(call_filter, names_match_whole)
{
	cr_expect(call_filter_is_foreign_name("irq_enter_rcu"));
	cr_expect(call_filter_is_foreign_name("__traceiter_sched_switch"));
	cr_expect_not(call_filter_is_foreign_name("irq_enter_rcu_x"));
	cr_expect_not(call_filter_is_foreign_name("irq"));
}
