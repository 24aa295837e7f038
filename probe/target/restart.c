#include "target/restart.h"

#include <errno.h>
#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>

#ifdef __x86_64__
void restart_interrupted_call(pid_t thread)
{
	enum { RESTART_UNLESS_HANDLED = 514, CS_64_BIT = 0x33 };
	struct user_regs_struct registers;

	// close and connect have done their work even when they are interrupted.
	if (ptrace(PTRACE_GETREGS, thread, NULL, &registers) || registers.cs != CS_64_BIT ||
	    (long)registers.rax != -EINTR || (long)registers.orig_rax < 0 ||
	    registers.orig_rax == SYS_close || registers.orig_rax == SYS_connect)
		return;
	ptrace(PTRACE_POKEUSER, thread, offsetof(struct user_regs_struct, rax),
	       (long)-RESTART_UNLESS_HANDLED);
}
#else
// arm64 has settled the call's fate, and overwritten its first argument, before it stops.
void restart_interrupted_call(pid_t thread)
{
	(void)thread;
}
#endif
