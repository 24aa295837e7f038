#include "target/tracee.h"

#include "common/procfs.h"

#include <linux/audit.h>
#include <signal.h>
#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SYSCALL_STOP = SIGTRAP | 0x80, I386_MUNMAP = 91, I386_MPROTECT = 125, I386_MMAP2 = 192 };

bool tracee_seize(pid_t tid)
{
	if (ptrace(PTRACE_SEIZE, tid, NULL, (long)PTRACE_O_TRACESYSGOOD))
		return false;
	ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
	return true;
}

static bool is_mapping(const struct __ptrace_syscall_info *call)
{
	if (call->arch == AUDIT_ARCH_I386)
		return call->entry.nr == I386_MMAP2 || call->entry.nr == I386_MPROTECT ||
		       call->entry.nr == I386_MUNMAP;
	return call->entry.nr == SYS_mmap || call->entry.nr == SYS_mprotect ||
	       call->entry.nr == SYS_munmap;
}

// A tracee's parent sees its exit only after the tracer has waited for it. If we are the parent
// too, that wait would take the status away from launch.c.
static void pass_on_exit(pid_t tid)
{
	siginfo_t ending;

	if (process_parent(tid) != getpid() || tgkill(tid, tid, 0))
		waitid(P_PID, tid, &ending, WEXITED | WNOHANG | __WALL | __WNOTHREAD);
}

// A stop is not reaped, so that the kernel still delivers its signal if we die.
void tracee_look(struct tracee *tracee)
{
	struct __ptrace_syscall_info call;
	siginfo_t stop = { 0 };

	tracee->stop = STOP_DEAD;
	if (waitid(P_PID, tracee->tid, &stop, WEXITED | WNOHANG | WNOWAIT | __WALL | __WNOTHREAD))
		return;
	if (stop.si_pid && stop.si_code != CLD_TRAPPED) {
		pass_on_exit(tracee->tid);
		return;
	}
	tracee->stop = STOP_NOT_YET;
	if (!stop.si_pid || ptrace(PTRACE_GET_SYSCALL_INFO, tracee->tid, sizeof call, &call) <= 0)
		return;
	tracee->stop = stop.si_status >> 8 ? STOP_INTERRUPTED
		       : call.op == PTRACE_SYSCALL_INFO_ENTRY && !is_mapping(&call)
			       ? STOP_BEFORE_OTHER_CALL
			       : STOP_WHILE_MAPPING;
	tracee->signal = stop.si_status == SYSCALL_STOP || stop.si_status >> 8 ? 0 : stop.si_status;
	tracee->ip = call.instruction_pointer;
}

void tracee_resume(struct tracee *tracee, bool stops_at_calls)
{
	ptrace(stops_at_calls ? PTRACE_SYSCALL : PTRACE_CONT, tracee->tid, NULL,
	       (long)tracee->signal);
	tracee->signal = 0;
}

void tracee_undo_trap(struct tracee *tracee, uint64_t address)
{
	if (tracee->signal == SIGSEGV && !address)
		tracee->signal = 0;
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
