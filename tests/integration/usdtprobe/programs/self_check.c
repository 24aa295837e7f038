// self_check THREADS: a target for --in-process that aborts at any sign of harm. So many threads
// keep firing probes with known values in every register, under a timer's signals, while others
// sleep and fork. The first thread answers each line of input, `VERB NUMBER`, with a number.
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>
#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>

#define SEMAPHORE(name) \
	__attribute__((section(".probes"), used)) volatile unsigned short check_##name##_semaphore
#define REQUIRE(condition) ((condition) ? (void)0 : fail(#condition))

SEMAPHORE(plain);
SEMAPHORE(jump);
SEMAPHORE(relative);
SEMAPHORE(branch);
SEMAPHORE(first);
SEMAPHORE(second);
SEMAPHORE(wide);

enum { REGISTERS = 14, RED_ZONE_WORDS = 16, VECTOR_WORDS = 32, ARITHMETIC_FLAGS = 0xcd5 };
enum { SIGNAL_STACK_SIZE = 1 << 16 };

struct state {
	uint64_t registers[REGISTERS], red_zone[RED_ZONE_WORDS], vectors[VECTOR_WORDS], flags;
};

static _Atomic long rounds;

static void fail(const char *what)
{
	dprintf(STDERR_FILENO, "self_check: not %s\n", what);
	abort();
}

#ifdef __x86_64__
// Loads the state, passes a site of each kind, and stores the state. %rax is each probe's argument.
void pass_sites(struct state *state);
extern char plain_site[];

// clang-format off
#define PROBE(name) STAP_PROBE_ASM(check, name, 8@%rax)
#define EACH_REGISTER ".irp r, rax, rbx, rcx, rdx, rsi, rbp, r8, r9, r10, r11, r12, r13, r14, r15\n"
#define SIXTEEN_TIMES ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
__asm__(".text\n"
	"pass_sites: .cfi_startproc\n"
	".irp r, rbx, rbp, r12, r13, r14, r15; push %\\r; .endr\n"
	"push 496(%rdi); popfq\n"
	SIXTEEN_TIMES "mov 112+8*\\n(%rdi), %rax; mov %rax, -128+8*\\n(%rsp); movups 240+16*\\n(%rdi), %xmm\\n; .endr\n"
	".set at, 0\n" EACH_REGISTER "mov at(%rdi), %\\r; .set at, at+8; .endr\n"
	// The four bytes behind this one lead far below, and hold the starts of two instructions.
	".globl plain_site; plain_site:\n"
	PROBE(plain) "xchg %rbx, %rcx; cmc; cmc; xchg %rbx, %rcx\n"
	// Those behind the next three lead into this program, so later instructions stand for them.
	PROBE(jump) "{disp32} jmp 1f; ud2; 1:\n"
	PROBE(relative) "nopl 0(%rip); movups 240(%rdi), %xmm0\n"
	PROBE(branch) "{disp32} jc 2f; xchg %rbx, %rcx; xchg %rbx, %rcx; 2:\n"
	PROBE(first) PROBE(second) "movups 256(%rdi), %xmm1\n"
	PROBE(wide) ".byte 0x66, 0x2e, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0\n"
	".set at, 0\n" EACH_REGISTER "mov %\\r, at(%rdi); .set at, at+8; .endr\n"
	SIXTEEN_TIMES "mov -128+8*\\n(%rsp), %rax; mov %rax, 112+8*\\n(%rdi); movups %xmm\\n, 240+16*\\n(%rdi); .endr\n"
	"pushfq; pop 496(%rdi); cld\n"
	".irp r, r15, r14, r13, r12, rbp, rbx; pop %\\r; .endr\n"
	"ret; .cfi_endproc\n");
// clang-format on
#else
#define pass_sites(state) (void)(state)
#endif

static void fire(uint64_t argument)
{
	struct state before, after;
	uint64_t *words = (uint64_t *)&before;

	for (size_t i = 0; i < sizeof before / sizeof *words; i++)
		words[i] = (argument + i) * 0x9e3779b97f4a7c15;
	before.registers[0] = argument;
	before.flags = before.flags >> 32 & ARITHMETIC_FLAGS;
	after = before;
	errno = EDOM;
	pass_sites(&after);
	after.flags &= ARITHMETIC_FLAGS;
	REQUIRE(errno == EDOM && !memcmp(&before, &after, sizeof before));
}

static void on_timer(int number)
{
	int saved = errno;

	fire(number);
	errno = saved;
}

static void *keep_firing(void *unused)
{
	char stack[SIGNAL_STACK_SIZE];
	sigset_t wanted, mask;

	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof stack }, NULL);
	sigemptyset(&wanted);
	sigaddset(&wanted, SIGUSR1);
	pthread_sigmask(SIG_SETMASK, &wanted, NULL);
	for (;; rounds++) {
		fire(rounds);
		if (rounds % 256)
			continue;
		pthread_sigmask(SIG_SETMASK, NULL, &mask);
		REQUIRE(sigismember(&mask, SIGUSR1) && !sigismember(&mask, SIGUSR2));
	}
	return unused;
}

static long await_child(pid_t child)
{
	int status;

	REQUIRE(waitpid(child, &status, 0) == child && !status);
	return 0;
}

static long fire_many(long count)
{
	for (long i = 0; i < count; i++)
		fire(i);
	return count;
}

static long fire_in_child(long count)
{
	pid_t child = fork();

	if (!child)
		_exit(fire_many(count) != count);
	return await_child(child);
}

static long fire_in_vfork(long count)
{
	pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)

	if (!child)
		_exit(fire_many(count) != count); // NOLINT(clang-analyzer-unix.Vfork)
	return await_child(child);
}

static long now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static long sleep_whole(long ms)
{
	long began = now_ms();

	REQUIRE(!usleep(ms * 1000) && now_ms() - began >= ms);
	return 0;
}

static void *keep_forking(void *unused)
{
	for (;;) {
		sleep_whole(20);
		fire_in_child(10);
	}
	return unused;
}

// Waits for the next line of input.
static long wait_in_epoll(long timeout_ms)
{
	struct epoll_event event = { .events = EPOLLIN };
	int fd = epoll_create1(0);

	REQUIRE(!epoll_ctl(fd, EPOLL_CTL_ADD, STDIN_FILENO, &event));
	REQUIRE(epoll_wait(fd, &event, 1, (int)timeout_ms) == 1);
	return close(fd);
}

// The filter kills the process for any call that this program does not make by itself.
static long turn_seccomp_on(long flags)
{
#define ALLOW(name) \
	BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_##name, 0, 1), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)
	struct sock_filter filter[] = { BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
					ALLOW(read),
					ALLOW(write),
					ALLOW(exit_group),
					ALLOW(rt_sigreturn),
					ALLOW(rt_sigprocmask),
					ALLOW(clock_nanosleep),
					ALLOW(clock_gettime),
					ALLOW(clone),
					ALLOW(set_robust_list),
					ALLOW(wait4),
					ALLOW(sigaltstack),
					ALLOW(restart_syscall),
					BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS) };

	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags,
		       &(struct sock_fprog){ sizeof filter / sizeof *filter, filter });
}

__attribute__((unused)) static uint64_t offset_in_file(const volatile void *address)
{
	extern const Elf64_Ehdr __ehdr_start; // NOLINT(bugprone-reserved-identifier)
	const Elf64_Phdr *segment =
		(const void *)((const char *)&__ehdr_start + __ehdr_start.e_phoff);
	uint64_t linked = (uintptr_t)address - (uintptr_t)&__ehdr_start;

	while (segment->p_type != PT_LOAD || linked - segment->p_vaddr >= segment->p_filesz)
		segment++;
	return linked - segment->p_vaddr + segment->p_offset;
}

// Has a uprobe count the hits of check:plain, and returns how many there have been.
static long count_by_uprobe(long hits)
{
#ifdef __x86_64__
	uint64_t semaphore = offset_in_file(&check_plain_semaphore);
	struct perf_event_attr attributes = { .size = sizeof attributes,
					      .config = semaphore << 32,
					      .uprobe_path = (uintptr_t) "/proc/self/exe",
					      .probe_offset = offset_in_file(plain_site) };
	static int event;
	char type[16] = "";

	if (!event) {
		REQUIRE(read(open("/sys/bus/event_source/devices/uprobe/type", O_RDONLY), type,
			     sizeof type - 1) > 0);
		attributes.type = strtol(type, NULL, 10);
		event = (int)syscall(SYS_perf_event_open, &attributes, getpid(), -1, -1, 0);
	}
	REQUIRE(read(event, &hits, sizeof hits) == sizeof hits);
#endif
	return hits;
}

// Runs a copy of check:plain and the four instructions behind it so many times.
static long run_copy(long count)
{
#ifdef __x86_64__
	enum { COPIED_BYTES = 9, RETURN = 0xc3 };
	// No other code lies within a jump's reach of this address.
	uint8_t *copy = mmap((void *)0x200000000000, 1, PROT_READ | PROT_WRITE | PROT_EXEC,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(copy, plain_site, COPIED_BYTES);
	copy[COPIED_BYTES] = RETURN;
	for (long i = 0; i < count; i++)
		((void (*)(void))copy)();
#endif
	return count;
}

static long await_rounds(long count)
{
	for (long wanted = rounds + count; rounds < wanted;)
		sleep_whole(1);
	return count;
}

static long add_semaphores(long sum)
{
	return sum + check_plain_semaphore + check_jump_semaphore + check_relative_semaphore +
	       check_branch_semaphore + check_first_semaphore + check_second_semaphore +
	       check_wide_semaphore;
}

static void start_threads(long count)
{
	struct timeval period = { .tv_usec = 1000 };
	pthread_t thread;
	sigset_t timer;

	sigemptyset(&timer);
	sigaddset(&timer, SIGALRM);
	pthread_sigmask(SIG_BLOCK, &timer, NULL);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_timer, .sa_flags = SA_ONSTACK },
		  NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){ period, period }, NULL);
	while (count--)
		pthread_create(&thread, NULL, keep_firing, NULL);
	pthread_create(&thread, NULL, keep_forking, NULL);
}

static long spin(long count)
{
	start_threads(0);
	return keep_firing(NULL) ? count : 0;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *verb;
		long (*run)(long number);
	} commands[] = { { "fire", fire_many },
			 { "fork", fire_in_child },
			 { "vfork", fire_in_vfork },
			 { "sleep", sleep_whole },
			 { "epoll", wait_in_epoll },
			 { "seccomp", turn_seccomp_on },
			 { "rounds", await_rounds },
			 { "semaphores", add_semaphores },
			 { "spin", spin },
			 { "copy", run_copy },
			 { "uprobe", count_by_uprobe } };
	char line[64];

	if (argc > 1)
		start_threads(strtol(argv[1], NULL, 10));
	setvbuf(stdout, NULL, _IONBF, 0);
	printf("%d\n", getpid());
	while (fgets(line, sizeof line, stdin))
		for (size_t i = 0; i < sizeof commands / sizeof *commands; i++)
			if (!strncmp(line, commands[i].verb, strlen(commands[i].verb)))
				printf("%ld\n",
				       commands[i].run(
					       strtol(line + strlen(commands[i].verb), NULL, 10)));
	REQUIRE(!ferror(stdin));
}
