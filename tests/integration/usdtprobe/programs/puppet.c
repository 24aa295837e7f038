// Does what a test tells it: one command for each argument, then one for each line of input.
// A command is `VERB [NUMBER [TEXT]]`, with %XX for a byte of TEXT. Each is answered by a number,
// and a new process or program announces itself with its pid.
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>

#define SEMAPHORE(name) \
	__attribute__((section(".probes"))) volatile unsigned short demo_##name##_semaphore
#define COMMAND(name)                                                                   \
	__attribute__((noinline)) static long do_##name(long n __attribute__((unused)), \
							char *text __attribute__((unused)))

enum { THREADS_MAX = 16, HIT_CODE_SIZE = 64 };

extern char __executable_start[], etext[]; // NOLINT(bugprone-reserved-identifier)

SEMAPHORE(hit);
SEMAPHORE(two__words);
SEMAPHORE(begin);
SEMAPHORE(end);
SEMAPHORE(tick);
SEMAPHORE(typed);
SEMAPHORE(record);
SEMAPHORE(bottom);

static char **arguments;
static void *library;

static void serve(void);

static void answer(long value)
{
	dprintf(STDOUT_FILENO, "%ld\n", value);
}

// demo:hit(n, text). Answers with the semaphore, but fires whatever that is.
COMMAND(hit)
{
	STAP_PROBE2(demo, hit, n, text);
	return demo_hit_semaphore;
}

COMMAND(semaphore)
{
	return demo_hit_semaphore;
}

// demo:hit(n, n as a pointer)
COMMAND(pointer)
{
	return do_hit(n, (char *)n);
}

// demo:hit(n, text), where the text runs into the end of a mapping with no terminator.
COMMAND(edge)
{
	long size = sysconf(_SC_PAGESIZE), length = (long)strlen(text);
	char *page =
		mmap(NULL, 2 * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	munmap(page + size, size);
	// NOLINTNEXTLINE(bugprone-not-null-terminated-result)
	return do_hit(n, memcpy(page + size - length, text, length));
}

// demo:hit with a number that is also the address of an untouched page. Answers whether the page
// has been brought in.
COMMAND(untouched)
{
	long size = sysconf(_SC_PAGESIZE);
	char *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	unsigned char resident = 0;

	do_hit(n, page);
	return mincore(page, size, &resident) ? -1 : resident & 1;
}

COMMAND(words)
{
	STAP_PROBE1(demo, two__words, n);
	return 0;
}

COMMAND(begin)
{
	STAP_PROBE2(demo, begin, n, text);
	return 0;
}

COMMAND(end)
{
	STAP_PROBE1(demo, end, n);
	return 0;
}

// n times demo:begin(i, text), with no end.
COMMAND(abandon)
{
	for (long i = 0; i < n; i++)
		do_begin(i, text);
	return 0;
}

// demo:typed(n as each of s8, u8, s32, u32, s64 and u64)
COMMAND(typed)
{
	STAP_PROBE6(demo, typed, (int8_t)n, (uint8_t)n, (int32_t)n, (uint32_t)n, n, (uint64_t)n);
	return 0;
}

COMMAND(record)
{
	static struct {
		uint8_t kind;
		int16_t delta;
		uint32_t size;
		int64_t offset;
		char *name;
	} record;

	record = (__typeof__(record)){ 200, (int16_t)-n, 4000000000U + n, -n * (1L << 40), text };
	__asm__ volatile("" : : "r"(&record) : "memory");
	STAP_PROBE1(demo, record, &record);
	return 0;
}

static void *tick(void *count)
{
	for (long i = 0; i < (long)count; i++)
		STAP_PROBE1(demo, tick, i);
	return NULL;
}

// demo:tick(0 ... n - 1) in each of TEXT threads, or in this one.
COMMAND(ticks)
{
	pthread_t threads[THREADS_MAX];
	int wanted = atoi(text), started = 0;

	if (!wanted)
		tick((void *)n);
	while (started < wanted && started < THREADS_MAX &&
	       pthread_create(&threads[started], NULL, tick, (void *)n) == 0)
		started++;
	for (int i = 0; i < started; i++)
		pthread_join(threads[i], NULL);
	return started;
}

// Answers at once, and ticks until the process ends.
COMMAND(spin)
{
	pthread_t thread;

	return pthread_create(&thread, NULL, tick, (void *)INT64_MAX);
}

// demo:bottom(), under n more calls of itself.
COMMAND(descend)
{
	volatile long depth = n;

	if (depth == 0)
		STAP_PROBE(demo, bottom);
	else
		do_descend(depth - 1, text);
	return depth + *text;
}

COMMAND(sleep)
{
	return usleep(n * 1000);
}

// n times getppid, which nothing else here calls.
COMMAND(syscalls)
{
	for (long i = 0; i < n; i++)
		syscall(SYS_getppid);
	return SYS_getppid;
}

COMMAND(comm)
{
	return prctl(PR_SET_NAME, text);
}

COMMAND(uid)
{
	return getuid();
}

COMMAND(load)
{
	library = dlopen(text, RTLD_NOW);
	return library != NULL;
}

// plugin:call(n), if it is enabled. Answers whether it was.
COMMAND(call)
{
	int (*call)(long) = (int (*)(long))dlsym(library, "plugin_call");

	return call(n);
}

COMMAND(unload)
{
	return dlclose(library);
}

// n times: loads a new copy of the library TEXT, calls it, unloads and deletes it.
COMMAND(reload)
{
	int original = open(text, O_RDONLY);
	long enabled = 0;

	for (long i = 0; i < n; i++) {
		char path[32];
		int copy;

		snprintf(path, sizeof path, "./copy%ld.so", i);
		copy = creat(path, 0700);
		sendfile(copy, original, &(off_t){ 0 }, INT32_MAX);
		close(copy);
		enabled += do_load(0, path) ? do_call(i, text) : 0;
		dlclose(library);
		unlink(path);
	}
	close(original);
	return enabled;
}

// The pages of this program from its start to the end of its code.
static size_t code_size(void)
{
	return roundup((size_t)(etext - __executable_start), getpagesize());
}

static char *copy_of(const char *code, size_t size)
{
	char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(copy, code, size);
	__builtin___clear_cache(copy, copy + size);
	mprotect(copy, size, PROT_READ | PROT_EXEC);
	return copy;
}

// Moves its code to anonymous memory, as programs do for huge pages. Then it fires n hits at once.
COMMAND(move)
{
	mremap(copy_of(__executable_start, code_size()), code_size(), code_size(),
	       MREMAP_MAYMOVE | MREMAP_FIXED, __executable_start);
	for (long i = 0; i < n; i++)
		do_hit(i, text);
	return demo_hit_semaphore;
}

// Runs a copy of the code that fires demo:two__words(n), at another address.
COMMAND(copy)
{
	char *copy = copy_of(__executable_start, code_size());

	return ((__typeof__(&do_words))(copy + ((char *)do_words - __executable_start)))(n, text);
}

static char *page_of_hit(void)
{
	return (char *)do_hit - (uintptr_t)do_hit % getpagesize();
}

// Discards the pages that demo:hit lies in, which come back from the file.
COMMAND(discard)
{
	return madvise(page_of_hit(), (char *)do_hit + HIT_CODE_SIZE - page_of_hit(),
		       MADV_DONTNEED);
}

COMMAND(unprotect)
{
	return mprotect(page_of_hit(), (char *)do_hit + HIT_CODE_SIZE - page_of_hit(),
			PROT_READ | PROT_WRITE | PROT_EXEC);
}

// Maps this program's code n more times. The kernel arms those one by one, and raises the semaphore
// for each.
COMMAND(remap)
{
	int program = open("/proc/self/exe", O_RDONLY);

	while (n && mmap(NULL, code_size(), PROT_READ, MAP_PRIVATE, program, 0) != MAP_FAILED)
		n--;
	close(program);
	return n;
}

// Answers at once. When the semaphore next changes, it sends SIGKILL to n and answers again.
COMMAND(ambush)
{
	unsigned short before = demo_hit_semaphore;

	answer(before);
	while (demo_hit_semaphore == before)
		;
	return kill((pid_t)n, SIGKILL);
}

// A breakpoint of the program's own.
COMMAND(trap)
{
#ifdef __x86_64__
	__asm__ volatile("int3");
#else
	__asm__ volatile("brk #0");
#endif
	return 0;
}

// The child takes the commands until it exits; then the parent answers with its status.
COMMAND(fork)
{
	int status = -1;

	if (fork() == 0)
		return getpid();
	wait(&status);
	return status;
}

static int nap(void *ms)
{
	return usleep(*(long *)ms * 1000);
}

// A child shares this memory for n milliseconds, as between vfork and exec. Answers with the
// semaphore.
COMMAND(share)
{
	static char stack[64 * 1024] __attribute__((aligned(16)));

	waitpid(clone(nap, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD, &n), NULL, 0);
	return demo_hit_semaphore;
}

// The child takes the commands, and the parent exits.
COMMAND(daemon)
{
	if (fork())
		_exit(0);
	return getpid();
}

// n children at once, each of which fires demo:hit(i, text) as its first act.
COMMAND(brood)
{
	for (long i = 0; i < n; i++) {
		if (fork() == 0) {
			do_hit(i, text);
			_exit(0);
		}
	}
	while (wait(NULL) > 0)
		n--;
	return n;
}

static void *take_over(void *main_thread)
{
	if (main_thread)
		pthread_join((pthread_t)main_thread, NULL);
	answer(gettid());
	serve();
	return NULL;
}

// A new thread takes the commands, and answers with its id. If n is 1, this thread exits first.
// With a TEXT, this thread gives up its real-time priority, and the new one preempts its exit.
COMMAND(thread)
{
	pthread_t thread;

	pthread_create(&thread, NULL, take_over, n ? (void *)pthread_self() : NULL);
	if (*text)
		pthread_setschedparam(pthread_self(), SCHED_OTHER, &(struct sched_param){ 0 });
	if (n)
		pthread_exit(NULL);
	return pthread_join(thread, NULL);
}

COMMAND(exec)
{
	return execl(text, text, NULL);
}

COMMAND(exit)
{
	_exit((int)n);
}

#define ENTRY(name)              \
	{                        \
#name, do_##name \
	}
static const struct {
	const char *verb;
	long (*run)(long n, char *text);
} commands[] = {
	ENTRY(hit),	 ENTRY(semaphore), ENTRY(pointer), ENTRY(edge),	   ENTRY(untouched),
	ENTRY(words),	 ENTRY(begin),	   ENTRY(end),	   ENTRY(abandon), ENTRY(typed),
	ENTRY(record),	 ENTRY(ticks),	   ENTRY(spin),	   ENTRY(descend), ENTRY(sleep),
	ENTRY(syscalls), ENTRY(comm),	   ENTRY(uid),	   ENTRY(load),	   ENTRY(call),
	ENTRY(fork),	 ENTRY(daemon),	   ENTRY(brood),   ENTRY(thread),  ENTRY(exec),
	ENTRY(exit),	 ENTRY(unload),	   ENTRY(reload),  ENTRY(move),	   ENTRY(copy),
	ENTRY(discard),	 ENTRY(unprotect), ENTRY(trap),	   ENTRY(remap),   ENTRY(ambush),
	ENTRY(share),
};

static char *decode(char *text)
{
	char *out = text;

	for (const char *in = text; *in; in++) {
		if (*in == '%' && in[1] && in[2]) {
			*out++ = (char)strtol((char[]){ in[1], in[2], 0 }, NULL, 16);
			in += 2;
		} else {
			*out++ = *in;
		}
	}
	*out = '\0';
	return text;
}

__attribute__((noinline)) static void obey(char *line)
{
	size_t length = strcspn(line, " ");
	char *text;
	long n = (long)strtoull(line + length, &text, 0);

	for (size_t i = 0; i < sizeof commands / sizeof *commands; i++) {
		if (strlen(commands[i].verb) == length &&
		    strncmp(commands[i].verb, line, length) == 0) {
			answer(commands[i].run(n, decode(text + (*text == ' '))));
			return;
		}
	}
	fprintf(stderr, "puppet: no such command: %s\n", line);
	abort();
}

__attribute__((noinline)) static void serve(void)
{
	char *line = NULL;
	size_t size;

	while (*arguments)
		obey(*arguments++);
	while (getline(&line, &size, stdin) > 0) {
		line[strcspn(line, "\n")] = '\0';
		obey(line);
	}
	_exit(0);
}

int main(int argc, char **argv)
{
	arguments = argv + (argc > 0);
	// What one process has not read is left for the next.
	setvbuf(stdin, NULL, _IONBF, 0);
	answer(getpid());
	serve();
}
