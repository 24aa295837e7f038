#include "target/tracee.h"

#include <errno.h>
#include <linux/audit.h>
#include <signal.h>
#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SYSCALL_STOP = SIGTRAP | 0x80, I386_MPROTECT = 125, I386_MMAP2 = 192 };

bool tracee_seize(pid_t tid)
{
	if (ptrace(PTRACE_SEIZE, tid, NULL, (long)PTRACE_O_TRACESYSGOOD))
		return false;
	ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
	return true;
}

// Nothing is reaped: the kernel still delivers a signal if we die, and an exit is for the parent.
static bool wait_for_stop(struct tracee *tracee, struct __ptrace_syscall_info *call)
{
	siginfo_t stop = { 0 };

	if (TEMP_FAILURE_RETRY(
		    waitid(P_PID, tracee->tid, &stop, WEXITED | WNOWAIT | __WALL | __WNOTHREAD)) ||
	    stop.si_code != CLD_TRAPPED ||
	    ptrace(PTRACE_GET_SYSCALL_INFO, tracee->tid, sizeof *call, call) <= 0)
		return false;
	tracee->is_in_syscall = stop.si_status == SYSCALL_STOP;
	tracee->signal = tracee->is_in_syscall || stop.si_status >> 8 ? 0 : stop.si_status;
	tracee->ip = call->instruction_pointer;
	return true;
}

bool tracee_wait(struct tracee *tracee)
{
	struct __ptrace_syscall_info call;

	return wait_for_stop(tracee, &call);
}

static bool is_mapping(const struct __ptrace_syscall_info *call)
{
	if (call->arch == AUDIT_ARCH_I386)
		return call->entry.nr == I386_MMAP2 || call->entry.nr == I386_MPROTECT;
	return call->entry.nr == SYS_mmap || call->entry.nr == SYS_mprotect;
}

bool tracee_run_while_mapping(struct tracee *tracee)
{
	struct __ptrace_syscall_info call;

	while (!ptrace(PTRACE_SYSCALL, tracee->tid, NULL, (long)tracee->signal) &&
	       wait_for_stop(tracee, &call) && (tracee->is_in_syscall || tracee->signal))
		if (call.op == PTRACE_SYSCALL_INFO_ENTRY && !is_mapping(&call))
			return true;
	return false;
}

void tracee_undo_trap(struct tracee *tracee, uint64_t address)
{
	// A trap is delivered before any other signal, so that is the next stop.
	if (!tracee->signal &&
	    (ptrace(PTRACE_CONT, tracee->tid, NULL, NULL) || !tracee_wait(tracee)))
		return;
	if (tracee->signal != SIGTRAP)
		return;
	tracee->signal = 0;
#ifdef __x86_64__
	ptrace(PTRACE_POKEUSER, tracee->tid, offsetof(struct user_regs_struct, rip), address);
#else
	(void)address; // which arm64 has not left
#endif
}

bool tracee_detach(const struct tracee *tracee)
{
	return !ptrace(PTRACE_DETACH, tracee->tid, NULL, (long)tracee->signal);
}
