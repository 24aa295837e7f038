// The stub must leave the thread that hits as it was, wherever and whenever that is.
#ifdef __x86_64__
#include "stub_fixture.h"

#include <criterion/criterion.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

TestSuite(stub_hit, .fini = stub_stop);

static const void *hit, *begin, *end;

static void start(bool follows, const char *declarations, struct ask ask)
{
	int site = START(declarations, ask);

	hit = stub_thunk(stub_start(follows), site);
}

static void start_spans(struct ask ask)
{
	int first = machine_site(tested = MACHINE(ask), "begin", "long id, char *text");
	int second = machine_site(tested, "end", "long id");
	struct stub_copy *copy = stub_start(false);

	begin = stub_thunk(copy, first);
	end = stub_thunk(copy, second);
}

static const char *answer(void)
{
	machine_end_interval(tested);
	return machine_answer(tested, 0);
}

static void *new_pages(size_t count, int protection)
{
	return mmap(NULL, count * STUB_PAGE, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

// Fourteen registers and the flags go in, and come out again with %rdi.
void call_with_state(uint64_t state[16], const void *thunk);
__asm__(".pushsection .text\n"
	"call_with_state:\n"
	"	.irp name, rbx, rbp, r12, r13, r14, r15, rdi, rsi\n"
	"	push %\\name\n"
	"	.endr\n"
	"	.irp index, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0\n"
	"	push 8 * \\index(%rdi)\n"
	"	.endr\n"
	"	.irp name, r15, r14, r13, r12, r11, r10, r9, r8, rbp, rbx, rax, rcx, rdx, rsi\n"
	"	pop %\\name\n"
	"	.endr\n"
	"	popfq\n"
	"	call *(%rsp)\n"
	"	push %rdi\n"
	"	pushfq\n"
	"	.irp name, rsi, rdx, rcx, rax, rbx, rbp, r8, r9, r10, r11, r12, r13, r14, r15\n"
	"	push %\\name\n"
	"	.endr\n"
	"	push $0\n"
	"	popfq\n"
	"	mov 136(%rsp), %rdi\n"
	"	.irp index, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
	"	pop 8 * \\index(%rdi)\n"
	"	.endr\n"
	"	.irp name, rsi, rdi, r15, r14, r13, r12, rbp, rbx\n"
	"	pop %\\name\n"
	"	.endr\n"
	"	ret\n"
	".popsection");

Test(stub_hit, keeps_registers_flags_and_errno)
{
	// Carry, parity, adjust, zero, sign, direction, overflow and the alignment check.
	static const int flag_bits[] = { 0, 2, 4, 6, 7, 10, 11, 18 };
	enum { FLAGS = 14, RDI, ALWAYS_SET = 0x202 };

	start(false, "long n, char *text",
	      (struct ask){ .kind = QUESTION_COUNT, .fields = "text" });
	for (unsigned choice = 0; choice < 1 << LENGTH(flag_bits); choice++) {
		uint64_t before[16] = { [FLAGS] = ALWAYS_SET }, after[16];

		for (int i = 0; i < FLAGS; i++)
			before[i] = 0x0123456789abcdefULL * (choice + 1) * (i + 1);
		for (size_t i = 0; i < LENGTH(flag_bits); i++)
			before[FLAGS] |= (choice >> i & 1) << flag_bits[i];
		before[RDI] = (uint64_t)after;
		errno = EDOM;
		call_with_state(memcpy(after, before, sizeof after), hit);
		cr_assert_eq(errno, EDOM);
		cr_assert_arr_eq(after, before, sizeof after);
	}
	cr_expect_str_eq(answer(), "?: 256\n");
}

void fire_on_stack(const void *thunk, uint64_t first, const void *second, void *top);
__asm__(".pushsection .text\n"
	"fire_on_stack:\n"
	"	xchg %rcx, %rsp\n"
	"	push %rcx\n"
	"	call stub_fire\n"
	"	pop %rsp\n"
	"	ret\n"
	".popsection");

// The spans overlap, and their key is made from a text that the kernel copies, which takes the
// deepest calls.
Test(stub_hit, needs_little_stack)
{
	enum { PAINT = 'p', STACK_USE_MAX = 1280 };
	static char query[] = "select 1 from t where a in (1, 2)";
	char *stack = memset(new_pages(1, PROT_READ | PROT_WRITE), PAINT, STUB_PAGE);
	size_t used;

	start_spans((struct ask){ .kind = QUESTION_LATENCY, .fields = "shape(text)" });
	for (int i = 0; i < 4; i++)
		fire_on_stack(i < 2 ? begin : end, 1 + i % 2, query, stack + STUB_PAGE);
	used = STUB_PAGE - strspn(stack, (char[]){ PAINT, 0 });
	cr_expect_leq(used, STACK_USE_MAX, "%zu", used);
	cr_expect(strstr(answer(), "\"SELECT ? FROM t WHERE a IN (?)\": 2 "), "%s",
		  machine_answer(tested, 0));
}

Test(stub_hit, reads_all_kinds_of_memory_and_never_faults)
{
	static char untouched[4 * STUB_PAGE];
	char *pages = new_pages(3, PROT_READ | PROT_WRITE), on_stack[] = "stack";
	AUTO_CLOSE int empty = memfd_create("empty", 0);
	const void *texts[] = {
		"literal",
		on_stack,
		memcpy(pages + STUB_PAGE - 3, "across", 7),
		untouched + 2L * STUB_PAGE,
		memcpy(pages + 2L * STUB_PAGE - 3, "cut off", 8),
		pages + 2L * STUB_PAGE,
		mmap(NULL, 1, PROT_READ, MAP_SHARED, empty, 0),
		NULL,
		(void *)0x10000,
		(void *)-8L,
		(void *)0x8000000000000000,
	};

	mprotect(pages + 2L * STUB_PAGE, STUB_PAGE, PROT_NONE);
	start(false, "char *text", (struct ask){ 0 });
	for (size_t i = 0; i < LENGTH(texts); i++)
		stub_fire(hit, (uint64_t)texts[i], 0);
	cr_expect_str_eq(
		answer(),
		"\"literal\"\n\"stack\"\n\"across\"\n\"\"\n\"cut\"...\n?\n?\n?\n?\n?\n?\n");
}

static atomic_bool is_over;

static void *map_and_unmap(void *page)
{
	while (!is_over) {
		memcpy(mmap(page, STUB_PAGE, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
		       "x", 2);
		(void)mmap(page, STUB_PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
			   0);
	}
	return NULL;
}

Test(stub_hit, survives_memory_that_another_thread_unmaps)
{
	enum { HITS = 20000 };
	void *page = new_pages(1, PROT_NONE);
	pthread_t thread;

	start(false, "char *text", (struct ask){ .kind = QUESTION_COUNT, .fields = "text" });
	pthread_create(&thread, NULL, map_and_unmap, page);
	for (int i = 0; i < HITS; i++)
		stub_fire(hit, (uint64_t)page, 0);
	is_over = true;
	pthread_join(thread, NULL);
	cr_expect_eq(machine_totals(tested, 0).outcomes[OUTCOME_DELIVERED], HITS);
}

static void *fire_once(void *tid)
{
	stub_fire(hit, *(pid_t *)tid = gettid(), 0);
	return NULL;
}

// Each thread gets the stack, and so the %fs base, of the one before.
Test(stub_hit, tells_threads_apart)
{
	start(false, "int own", (struct ask){ .kind = QUESTION_COUNT, .fields = "tid == own" });
	for (int i = 0; i < 100; i++) {
		pthread_t thread;
		pid_t tid;

		pthread_create(&thread, NULL, fire_once, &tid);
		pthread_join(thread, NULL);
	}
	cr_expect_str_eq(answer(), "1: 100\n");
}

Test(stub_hit, sees_each_new_name)
{
	start(false, "char *own", (struct ask){ .kind = QUESTION_COUNT, .fields = "comm == own" });
	for (int i = 0; i < 1000; i++) {
		const char *name = i % 2 ? "odd" : "even";

		prctl(PR_SET_NAME, name);
		stub_fire(hit, (uint64_t)name, 0);
	}
	cr_expect_str_eq(answer(), "1: 1000\n");
}

static int fire_with_own_pid(void *unused)
{
	stub_fire(hit, syscall(SYS_getpid), (uint64_t)unused);
	return 0;
}

static void fire_around_children(int flags)
{
	char *stack = new_pages(16, PROT_READ | PROT_WRITE);

	for (int i = 0; i < 20; i++) {
		int status;

		fire_with_own_pid(NULL);
		waitpid(clone(fire_with_own_pid, stack + 16L * STUB_PAGE, flags | SIGCHLD, NULL),
			&status, 0);
		cr_assert_eq(status, 0);
	}
}

Test(stub_hit, counts_a_vfork_child_only_if_it_follows)
{
	struct ask ask = { .kind = QUESTION_COUNT, .fields = "pid == own" };

	start(false, "int own", ask);
	fire_around_children(CLONE_VM | CLONE_VFORK);
	cr_expect_str_eq(answer(), "1: 20\n");
	stub_stop();
	start(true, "int own", ask);
	fire_around_children(CLONE_VM | CLONE_VFORK);
	cr_expect_str_eq(answer(), "1: 40\n");
}

Test(stub_hit, does_nothing_in_the_child_of_a_fork)
{
	start(true, "int own", (struct ask){ .kind = QUESTION_COUNT });
	fire_around_children(0);
	cr_expect_str_eq(answer(), ": 20\n");
}

static void *start_and_end(void *site)
{
	hit = stub_thunk(stub_start(false), *(int *)site);
	stub_fire(hit, 0, 0);
	return NULL;
}

Test(stub_hit, does_nothing_once_the_tracer_is_gone)
{
	int site = START("int n", { .kind = QUESTION_COUNT });
	pthread_t tracer;

	pthread_create(&tracer, NULL, start_and_end, &site);
	pthread_join(tracer, NULL);
	stub_fire(hit, 0, 0);
	cr_expect_str_eq(answer(), ": 1\n");
}

// The filter kills at any system call but exit.
static int fire_under_seccomp(void *unused)
{
	struct sock_filter filter[] = { BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
						 offsetof(struct seccomp_data, nr)),
					BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit, 1, 0),
					BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_THREAD),
					BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW) };

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		  &(struct sock_fprog){ LENGTH(filter), filter }))
		return 1;
	stub_fire(hit, (uint64_t)&unused, 0);
	return 0;
}

Test(stub_hit, makes_no_system_call_once_it_is_withdrawn)
{
	char *stack = new_pages(16, PROT_READ | PROT_WRITE);
	int status;

	start(true, "char *text", (struct ask){ 0 });
	stubs_withdraw(*tested_stubs->added.items);
	waitpid(clone(fire_under_seccomp, stack + 16L * STUB_PAGE, CLONE_VM | CLONE_VFORK | SIGCHLD,
		      NULL),
		&status, 0);
	cr_expect_eq(status, 0);
	cr_expect_eq(machine_totals(tested, 0).outcomes[OUTCOME_NO_SCRATCH], 1);
}

static volatile sig_atomic_t signal_count;

// The signals come to this thread, at any instruction.
static timer_t interrupt_often(void (*handler)(int), int flags)
{
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGUSR1 };
	timer_t timer;

	event._sigev_un._tid = gettid();
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler, .sa_flags = flags }, NULL);
	cr_assert_eq(timer_create(CLOCK_MONOTONIC, &event, &timer), 0);
	timer_settime(timer, 0, &(struct itimerspec){ { 0, 100000 }, { 0, 100000 } }, NULL);
	return timer;
}

static void stop_interrupting(timer_t timer)
{
	(void)signal(SIGUSR1, SIG_IGN);
	timer_delete(timer);
}

static void fire_span(int id)
{
	stub_fire(begin, id, 0);
	stub_fire(end, id, 0);
}

static void fire_span_in_handler(int signal)
{
	fire_span(signal);
	signal_count++;
}

Test(stub_hit, pairs_spans_in_signal_handlers)
{
	uint64_t count = 0;
	struct totals totals;
	char expected[64];
	timer_t timer;

	start_spans((struct ask){ .kind = QUESTION_LATENCY, .fields = "id" });
	timer = interrupt_often(fire_span_in_handler, 0);
	for (; signal_count < 300; count++)
		fire_span(1);
	stop_interrupting(timer);
	(void)snprintf(expected, sizeof expected, "1: %lu sum", count);
	cr_expect(strstr(answer(), expected), "%s", machine_answer(tested, 0));
	(void)snprintf(expected, sizeof expected, "%d: %d sum", SIGUSR1, signal_count);
	cr_expect(strstr(machine_answer(tested, 0), expected), "%s", machine_answer(tested, 0));
	totals = machine_totals(tested, 0);
	cr_expect_eq(totals_lost(&totals) + totals.unmatched_starts + totals.unmatched_ends, 0);
}

static sigjmp_buf escape;

static void leave_by_longjmp(int signal)
{
	signal_count++;
	siglongjmp(escape, signal); // NOLINT(bugprone-signal-handler)
}

Test(stub_hit, takes_back_the_slots_of_hits_that_never_end)
{
	static volatile uint64_t begun, ended;
	static volatile bool is_timer_set;
	static timer_t timer;
	uint64_t counted;

	start(false, "int n", (struct ask){ .kind = QUESTION_COUNT });
	sigsetjmp(escape, true);
	if (!is_timer_set) {
		is_timer_set = true;
		timer = interrupt_often(leave_by_longjmp, 0);
	}
	for (; signal_count < 500; ended++) {
		begun++;
		stub_fire(hit, 0, 0);
	}
	stop_interrupting(timer);
	counted = strtoull(answer() + 2, NULL, 10);
	cr_expect(counted >= ended && counted <= begun, "%lu of %lu to %lu", counted, ended, begun);
	cr_expect_eq(tested_stubs->windows.items[0]->slots.count, 1);
}

static void *fire_many(void *first_id)
{
	for (uint64_t i = 0; i < 5000; i++) {
		stub_fire(begin, (uint64_t)first_id + i % 7, 0);
		stub_fire(end, (uint64_t)first_id + i % 7, 0);
	}
	return NULL;
}

Test(stub_hit, pairs_the_spans_of_many_threads_while_intervals_end)
{
	enum { THREADS = 16 };
	static const char *const keys[] = { NULL, "id" };

	for (size_t k = 0; k < LENGTH(keys); k++) {
		pthread_t threads[THREADS];
		uint64_t spans = 0;

		stub_stop();
		start_spans((struct ask){ .kind = QUESTION_LATENCY, .key = keys[k] });
		for (uint64_t i = 0; i < THREADS; i++)
			pthread_create(&threads[i], NULL, fire_many, (void *)(100 * i));
		for (int i = 0; i < THREADS; i++) {
			const char *row;

			pthread_join(threads[i], NULL);
			if (*(row = answer()))
				spans += strtoull(row + 2, NULL, 10);
		}
		cr_expect_eq(spans, THREADS * 5000UL, "%lu", spans);
	}
}
#endif
