// Fires remap:read(text, is_there) in bursts, and takes the text's page away in the midst of them.
// It answers each line of input, `VERB ROUNDS`, with the rounds done: 0 if the kernel cannot do
// that.
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sdt.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

// A burst is long enough for the stub to get a permit again after a refusal.
enum { PAGE = 4096, BURST = 1200, PERHAPS = 2, GUARD_INSTALL = 102, I386_MUNMAP = 91 };
enum { WRITABLE = PROT_READ | PROT_WRITE, ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED };

// It is low enough for a 32-bit call, and the page after it is free too.
static char *const page = (char *)0x10000000; // NOLINT(performance-no-int-to-ptr)
static const char constant[PAGE] __attribute__((aligned(PAGE))) = "here";
static atomic_bool is_gone;
static int file;

static __attribute__((noinline)) void fire(const char *text, long is_there, int count)
{
	while (count--)
		STAP_PROBE2(remap, read, text, is_there);
}

static char *put_text(void *at)
{
	return strcpy(at, "here"); // NOLINT(clang-analyzer-security.insecureAPI.strcpy)
}

static char *fresh_page(void)
{
	return put_text(mmap(page, PAGE, WRITABLE, ANONYMOUS, -1, 0));
}

static char *end_of_heap(void)
{
	sbrk(PAGE - (long)sbrk(0) % PAGE);
	return put_text(sbrk(PAGE));
}

static char *file_page(void)
{
	return ftruncate(file, PAGE)
		       ? NULL
		       : put_text(mmap(page, PAGE, WRITABLE, MAP_PRIVATE | MAP_FIXED, file, 0));
}

static char *readable_constant(void)
{
	mprotect((void *)constant, PAGE, PROT_READ);
	return (char *)constant;
}

static long unmap(char *text)
{
	return munmap(text, PAGE);
}

static long protect(char *text)
{
	return mprotect(text, PAGE, PROT_NONE); // NOLINT(bugprone-signal-handler)
}

static long protect_with_key(char *text)
{
	return syscall(SYS_pkey_mprotect, text, PAGE, PROT_NONE, -1);
}

static long map_over(char *text)
{
	return mmap(text, PAGE, PROT_READ, MAP_SHARED | MAP_FIXED, file, PAGE) != text;
}

static long move(char *text)
{
	return mremap(text, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, text + PAGE) != text + PAGE;
}

static long shrink_heap(char *text)
{
	return brk(text);
}

static long guard(char *text)
{
	return madvise(text, PAGE, GUARD_INSTALL);
}

static long cut_file(char *text)
{
	return !text || ftruncate(file, 0);
}

static long unmap_in_child(char *text)
{
	pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)

	if (!child)
		_exit((int)unmap(text)); // NOLINT(clang-analyzer-unix.Vfork)
	return waitpid(child, NULL, 0) != child;
}

static long unmap_as_i386(char *text)
{
	long result = I386_MUNMAP;

#ifdef __x86_64__
	__asm__ volatile("int $0x80" : "+a"(result) : "b"(text), "c"(PAGE) : "memory");
#endif
	return text ? result : -1;
}

static void protect_page(int signal)
{
	is_gone = signal && !protect(page);
}

// The signal comes at any instruction.
static long fire_under_signals(long rounds)
{
	(void)signal(SIGALRM, protect_page);
	for (long i = 0; i < rounds; i++) {
		fire(fresh_page(), true, BURST / 4);
		is_gone = false;
		setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 50 }, NULL);
		while (!is_gone)
			fire(page, PERHAPS, 1);
	}
	return rounds;
}

static void run_on_cpu(int cpu)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	sched_setaffinity(0, sizeof cpus, &cpus);
}

static void *protect_soon(void *text)
{
	run_on_cpu(1);
	usleep(500);
	protect(text);
	is_gone = true;
	return NULL;
}

// Each thread starts while the first has a permit, and has ended by the next round.
static long fire_beside_thread(long rounds)
{
	run_on_cpu(0);
	for (long i = 0; i < rounds; i++) {
		char *text = i % 2 ? readable_constant() : fresh_page();
		pthread_t thread;

		fire(text, true, BURST);
		is_gone = false;
		pthread_create(&thread, NULL, protect_soon, text);
		while (!is_gone)
			fire(text, PERHAPS, 1);
		pthread_join(thread, NULL);
	}
	return rounds;
}

// Here is_there tells whether the text is the old one.
static long rewrite_constant(long rounds)
{
	for (long i = 0; i < rounds; i++) {
		fire(readable_constant(), true, BURST);
		mprotect((void *)constant, PAGE, WRITABLE);
		fire(constant, true, 16);
		*(volatile char *)constant = 'w';
		fire(constant, false, 1);
		*(volatile char *)constant = 'h';
	}
	return rounds;
}

static void *tell_identity(void *name)
{
	long tid = gettid(), uid = getuid();

	for (int i = 0; i < 3; i++)
		STAP_PROBE3(remap, identity, name, tid, uid);
	return NULL;
}

// Each thread gets the stack, and so the %fs base, of the one before.
static long change_identity(long rounds)
{
	int comm = open("/proc/self/comm", O_WRONLY);

	for (long i = 0; i < rounds; i++) {
		pthread_t thread;

		prctl(PR_SET_NAME, "odd");
		tell_identity("odd");
		if (write(comm, "even", strlen("even")) < 0)
			return 0;
		tell_identity("even");
		syscall(SYS_setresuid, i % 2, -1, -1);
		tell_identity("even");
		pthread_create(&thread, NULL, tell_identity, "even");
		pthread_join(thread, NULL);
	}
	return close(comm) ?: rounds;
}

// The name is NULL while it is being changed.
static const char *_Atomic given_name, *_Atomic seen_name;

static void *keep_telling_name(void *unused)
{
	run_on_cpu(1);
	while (!is_gone) {
		const char *name = given_name;

		STAP_PROBE1(remap, name, name);
		seen_name = name;
	}
	return unused;
}

static void hand_over(const char *name)
{
	for (given_name = name; seen_name != name;)
		sched_yield();
}

static long rename_other_thread(long rounds)
{
	pthread_t thread;

	is_gone = false;
	pthread_create(&thread, NULL, keep_telling_name, NULL);
	run_on_cpu(0);
	for (long i = 0; i < rounds; i++) {
		pthread_setname_np(thread, i % 2 ? "odd" : "even");
		hand_over(i % 2 ? "odd" : "even");
		hand_over(NULL);
	}
	is_gone = true;
	return pthread_join(thread, NULL) ?: rounds;
}

static const struct command {
	const char *verb;
	char *(*make)(void);
	long (*take_away)(char *text);
	long (*run)(long rounds);
} commands[] = { { "munmap", fresh_page, unmap, NULL },
		 { "mprotect", fresh_page, protect, NULL },
		 { "pkey_mprotect", fresh_page, protect_with_key, NULL },
		 { "mmap", fresh_page, map_over, NULL },
		 { "mremap", fresh_page, move, NULL },
		 { "brk", end_of_heap, shrink_heap, NULL },
		 { "guard", fresh_page, guard, NULL },
		 { "truncate", file_page, cut_file, NULL },
		 { "vfork", fresh_page, unmap_in_child, NULL },
		 { "int80", fresh_page, unmap_as_i386, NULL },
		 { "constant", readable_constant, protect, NULL },
		 { "signals", NULL, NULL, fire_under_signals },
		 { "thread", NULL, NULL, fire_beside_thread },
		 { "rewrite", NULL, NULL, rewrite_constant },
		 { "rename", NULL, NULL, rename_other_thread },
		 { "identity", NULL, NULL, change_identity } };

static long run(const struct command *command, long rounds)
{
	if (command->run)
		return command->run(rounds);
	if (command->take_away(command->make()))
		return 0;
	for (long i = 0; i < rounds; i++) {
		char *text = command->make();

		fire(text, true, BURST + (int)i % 64);
		command->take_away(text);
		fire(text, false, 1);
	}
	return rounds;
}

int main(void)
{
	char line[64];

	file = memfd_create("text", 0);
	setvbuf(stdout, NULL, _IONBF, 0);
	printf("%d\n", getpid());
	while (fgets(line, sizeof line, stdin))
		for (size_t i = 0; i < sizeof commands / sizeof *commands; i++)
			if (!strncmp(line, commands[i].verb, strlen(commands[i].verb)))
				printf("%ld\n",
				       run(&commands[i],
					   strtol(line + strlen(commands[i].verb), NULL, 10)));
}
