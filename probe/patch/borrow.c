#include "patch/borrow.h"

#ifdef __x86_64__
#include "common/thread.h"
#include "patch/bootstrap.h"
#include "patch/pause.h"
#include "patch/vdso.h"

#include <errno.h>
#include <linux/rseq.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

// The kernel's own constants.
enum { ERESTARTSYS = 512, ERESTARTNOHAND = 514, ERESTART_RESTARTBLOCK = 516 };
enum { GET_DISPATCH_CONFIG = 0x4211, USER64_CS = 0x33, DIRECTION_FLAG = 0x400, TRAP_FLAG = 0x100 };
enum { INTERRUPT_STOP = SIGTRAP | PTRACE_EVENT_STOP << 8, SYSCALL_STOP = SIGTRAP | 0x80 };

enum { RED_ZONE_SIZE = 128, SYSCALL_SIZE = 2, BOOTSTRAP_ROOM = 256 };
enum { REQUESTS_AT_ONCE = 64, TURNS_MAX = 8 };

#define FIRST_NAP_NS (10 * 1000ULL)
#define LONGEST_NAP_NS NS_PER_MS
#define PATIENCE_NS (2 * NS_PER_S)
// A thread that we do not take back within this time goes back by itself.
#define BOOTSTRAP_PATIENCE_NS (50 * NS_PER_MS)

static const char *const NO_THREAD = "none of its threads could be paused without disturbing it";
static const char *const NO_PTRACE = "it is under a debugger, or we may not use ptrace on it";

struct loan {
	const struct space *space;
	const struct hold *hold;
	struct errand *errand;
	pid_t pid, thread;
	uint64_t bootstrap; // its address in the process
	struct user_regs_struct own;
	uint64_t signal_mask;
	int own_signal; // that stops it in place of an interrupt; or 0
	const char *obstacle;
	bool is_in_bootstrap; // or may be, for all we know
};

static long trace(const struct loan *loan, int request, uint64_t address, void *data)
{
	return loan->hold ? hold_ptrace(loan->hold, request, address, data)
			  : ptrace(request, loan->thread, address, data);
}

static void nap(uint64_t *nap_ns)
{
	struct timespec length = clock_timespec(*nap_ns);

	nanosleep(&length, NULL);
	*nap_ns = MIN(2 * *nap_ns, LONGEST_NAP_NS);
}

// A stop is not reaped, so that the kernel still delivers its signal if we die.
static siginfo_t look_for_stop(const struct loan *loan)
{
	siginfo_t stop = { 0 };

	if (waitid(P_PID, loan->thread, &stop, WEXITED | WNOHANG | WNOWAIT | __WALL))
		stop = (siginfo_t){ .si_pid = loan->thread, .si_code = CLD_EXITED };
	return stop;
}

// Returns the stop's status, or 0.
static int await_stop(const struct loan *loan)
{
	uint64_t deadline = clock_now_ns() + PATIENCE_NS, nap_ns = FIRST_NAP_NS;
	siginfo_t stop;

	while ((!(stop = look_for_stop(loan)).si_pid ||
		(loan->hold && hold_is_half_stopped(loan->hold))) &&
	       clock_now_ns() < deadline)
		nap(&nap_ns);
	return stop.si_pid && stop.si_code == CLD_TRAPPED ? stop.si_status : 0;
}

// Some calls, such as epoll_wait, fail with EINTR for a stop. They are made to restart like others.
static bool read_registers(const struct loan *loan, int stop, struct user_regs_struct *registers)
{
	if (trace(loan, PTRACE_GETREGS, 0, registers))
		return false;
	if (stop != INTERRUPT_STOP || (long)registers->orig_rax < 0 ||
	    (long)registers->rax != -EINTR || registers->orig_rax == SYS_close)
		return true;
	registers->rax = -ERESTARTNOHAND;
	return !trace(loan, PTRACE_SETREGS, 0, registers);
}

// Does to the registers what the kernel does to restart a call.
static struct user_regs_struct rewound(struct user_regs_struct registers, bool is_before_call)
{
	long error = -(long)registers.rax;

	if ((long)registers.orig_rax >= 0 &&
	    (is_before_call || (error >= ERESTARTSYS && error <= ERESTARTNOHAND) ||
	     error == ERESTART_RESTARTBLOCK)) {
		registers.rax =
			error == ERESTART_RESTARTBLOCK ? SYS_restart_syscall : registers.orig_rax;
		registers.rip -= SYSCALL_SIZE;
	}
	registers.orig_rax = -1;
	return registers;
}

// The kernel would see the thread outside the sequence, and not make it start that again.
static bool is_in_restartable_sequence(const struct loan *loan)
{
	struct __ptrace_rseq_configuration rseq = { 0 };
	struct rseq_cs sequence;
	uint64_t address;

	trace(loan, PTRACE_GET_RSEQ_CONFIGURATION, sizeof rseq, &rseq);
	return rseq.rseq_abi_pointer &&
	       space_read(loan->space, rseq.rseq_abi_pointer + offsetof(struct rseq, rseq_cs),
			  &address, sizeof address) &&
	       address && space_read(loan->space, address, &sequence, sizeof sequence) &&
	       loan->own.rip - sequence.start_ip < sequence.post_commit_offset;
}

static bool dispatches_own_calls(const struct loan *loan)
{
	uint64_t mode_and_range[4] = { 0 };

	trace(loan, GET_DISPATCH_CONFIG, sizeof mode_and_range, mode_and_range);
	return *mode_and_range;
}

static bool take_over(struct loan *loan)
{
	int stop = await_stop(loan);

	if (stop && stop == loan->own_signal)
		stop = INTERRUPT_STOP;
	if (!(stop >> 8 || stop == SYSCALL_STOP) || !read_registers(loan, stop, &loan->own) ||
	    trace(loan, PTRACE_GETSIGMASK, sizeof loan->signal_mask, &loan->signal_mask))
		return false;
	if (stop == SYSCALL_STOP)
		loan->own = rewound(loan->own, (long)loan->own.rax == -ENOSYS);
	return loan->own.cs == USER64_CS && !(loan->own.eflags & TRAP_FLAG) &&
	       !is_in_restartable_sequence(loan) && !dispatches_own_calls(loan);
}

// Unlike /proc/PID/mem, this does not write to a guard page.
static bool push(const struct loan *loan, unsigned long long *stack, const void *bytes, size_t size)
{
	struct iovec local = { (void *)bytes, size };
	struct iovec remote = { (void *)(*stack -= size),
				size }; // NOLINT(performance-no-int-to-ptr)

	return process_vm_writev(loan->thread, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

static bool start(struct loan *loan, size_t call_count, const uint64_t *requests, size_t count)
{
	struct user_regs_struct resumed = rewound(loan->own, false), registers = resumed;
	struct bootstrap_frame frame = { .patience = clock_timespec(BOOTSTRAP_PATIENCE_NS),
					 .signal_mask = loan->signal_mask,
					 .flags = resumed.eflags,
					 .ip = resumed.rip };
	bool is_pushed;

	memcpy(frame.registers, &resumed, sizeof frame.registers);
	registers.rsp -= RED_ZONE_SIZE;
	is_pushed = push(loan, &registers.rsp, &frame, sizeof frame);
	registers.r15 = registers.rsp;
	is_pushed = is_pushed && push(loan, &registers.rsp, requests, count * sizeof *requests);
	registers.r13 = registers.rsp;
	is_pushed = is_pushed && push(loan, &registers.rsp, loan->errand->calls,
				      call_count * sizeof *loan->errand->calls);
	registers.r12 = registers.rsp;
	registers.rbx = PAGE_STAMP;
	registers.rip = loan->bootstrap;
	registers.eflags &= ~DIRECTION_FLAG;
	if (!is_pushed || trace(loan, PTRACE_SETREGS, 0, &registers))
		return false;
	loan->is_in_bootstrap = true;
	// A handler that ran now could not end the thread's own call with EINTR.
	return !trace(loan, PTRACE_SETSIGMASK, sizeof(uint64_t), &(uint64_t){ UINT64_MAX });
}

// Returns whether the thread has stopped at the end of its work. Only SIGSTOP can come in between.
static bool await_end(const struct loan *loan, struct user_regs_struct *registers)
{
	uint64_t nap_ns = 4 * FIRST_NAP_NS, deadline = clock_now_ns() + PATIENCE_NS;

	for (long signal = 0; clock_now_ns() < deadline;) {
		uint64_t at;
		int stop;

		trace(loan, PTRACE_CONT, 0, (void *)signal); // NOLINT(performance-no-int-to-ptr)
		nap(&nap_ns);
		// An interrupt for a thread that has stopped by itself would stop it again at once.
		if (!look_for_stop(loan).si_pid)
			trace(loan, PTRACE_INTERRUPT, 0, NULL);
		if (!(stop = await_stop(loan)) || !read_registers(loan, stop, registers))
			return false;
		at = registers->rip - loan->bootstrap;
		signal = stop >> 8 ? 0 : stop;
		if (!signal && at >= (uint64_t)(bootstrap_done - bootstrap_start))
			return at < (uint64_t)(bootstrap_leaving - bootstrap_start);
	}
	return false;
}

static bool give_back(struct loan *loan)
{
	loan->is_in_bootstrap =
		trace(loan, PTRACE_SETSIGMASK, sizeof loan->signal_mask, &loan->signal_mask) ||
		trace(loan, PTRACE_SETREGS, 0, &loan->own);
	return !loan->is_in_bootstrap;
}

// The requests go in portions, so as to take less of the stack than a signal would.
static bool run_errand(struct loan *loan)
{
	struct errand *errand = loan->errand;
	size_t done = 0, call_count = errand->call_count, total = errand->pages->count;
	struct user_regs_struct registers;

	for (; call_count || done < total; call_count = 0) {
		size_t count = MIN(total - done, REQUESTS_AT_ONCE);

		if (!start(loan, call_count, count ? errand->pages->items + done : NULL, count) ||
		    !await_end(loan, &registers) || !give_back(loan))
			return false;
		if (call_count && !(errand->have_calls_succeeded = registers.r12 == registers.r13))
			break;
		done += count;
	}
	return true;
}

// A routine that is there already was left by a run that was killed, and a thread may still be in
// it.
static void use_thread(struct loan *loan)
{
	static const uint8_t zeros[BOOTSTRAP_ROOM];
	size_t size = bootstrap_end - bootstrap_start;
	uint8_t before[BOOTSTRAP_ROOM];
	bool was_empty;

	loan->obstacle = NO_THREAD;
	if (!take_over(loan) || !space_read(loan->space, loan->bootstrap, before, size))
		return;
	was_empty = !memcmp(before, zeros, size);
	if (was_empty ? !space_write(loan->space, loan->bootstrap, bootstrap_start, size)
		      : memcmp(before, bootstrap_start, size) != 0) {
		loan->obstacle = "its code may not be written to";
		return;
	}
	if (run_errand(loan))
		loan->obstacle = NULL;
	if (was_empty && !loan->is_in_bootstrap)
		space_write(loan->space, loan->bootstrap, zeros, size);
}

// This is a thread of its own, as its end lets go of a tracee in any state. Should we be stopped
// meanwhile, the timer's SIGCONT makes us finish. Its priority keeps the tracee from waiting for
// it, and from entering another call between a look and the interrupt.
static void *seize_and_use(void *argument)
{
	struct sigevent resume = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT };
	struct timespec period = clock_timespec(BOOTSTRAP_PATIENCE_NS);
	struct loan *loan = argument;
	struct pause pause = { loan->pid, loan->thread, 0 };
	timer_t timer;
	int error;

	if (timer_create(CLOCK_MONOTONIC, &resume, &timer))
		return NULL;
	timer_settime(timer, 0, &(struct itimerspec){ period, period }, NULL);
	prctl(PR_SET_TIMERSLACK, 1);
	pthread_setschedparam(pthread_self(), SCHED_FIFO, &(struct sched_param){ 1 });
	if (!(error = pause_begin(&pause))) {
		uint64_t began = clock_now_ns();

		loan->own_signal = pause.signal;
		use_thread(loan);
		if (!loan->obstacle)
			trace(loan, PTRACE_DETACH, 0, NULL);
		loan->errand->pause_ns += clock_now_ns() - began;
	} else if (error == -EPERM) {
		loan->obstacle = NO_PTRACE;
	}
	timer_delete(timer);
	return NULL;
}

const char *borrow_thread(const struct space *space, pid_t pid, const struct hold *hold,
			  struct errand *errand)
{
	struct loan loan = { .space = space,
			     .hold = hold,
			     .errand = errand,
			     .pid = pid,
			     .bootstrap = vdso_spare_room(space, bootstrap_end - bootstrap_start),
			     .obstacle = NO_THREAD };
	uint64_t nap_ns = 8 * FIRST_NAP_NS;

	if (!loan.bootstrap)
		return "its vDSO has no room for the code that maps ours";
	if (hold) {
		loan.thread = (pid_t)hold->event.tid;
		use_thread(&loan);
	}
	for (unsigned turn = 0; !hold && turn < TURNS_MAX && loan.obstacle == NO_THREAD &&
				!loan.is_in_bootstrap && !errand->have_calls_succeeded;
	     turn++) {
		pthread_t thread;

		if (!(loan.thread = pause_choose_thread(pid, turn)))
			nap(&nap_ns);
		else if (!thread_start_without_signals(&thread, seize_and_use, &loan))
			pthread_join(thread, NULL);
	}
	return loan.obstacle;
}
#else
const char *borrow_thread(const struct space *space, pid_t pid, const struct hold *hold,
			  struct errand *errand)
{
	(void)space, (void)pid, (void)hold, (void)errand;
	return "only x86-64 is patched";
}
#endif
