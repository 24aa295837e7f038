// A target for --in-process that does as it likes with its own memory. It answers each line of
// input, `VERB NUMBER`, with a number. landlord:hit can be patched in just one way, with a pad that
// lies above the heap. landlord:near comes right before it, and cannot be patched.
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sdt.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PAGE = 4096, PAD_DISTANCE = 0x7a0000b8 + 6, CODE_SIZE = 64, INT3 = 0xcc, NOP = 0x90 };

#ifdef __x86_64__
// It has no unwind table, so no other instruction can stand for a site.
void site(void);
// clang-format off
__asm__(".text; .balign 64\n"
	"site:\n"
	STAP_PROBE_ASM(landlord, near, 8@%rdi)
	STAP_PROBE_ASM(landlord, hit, 8@%rdi)
	"mov $0x7a0000, %eax; ret; .balign 64\n");
// clang-format on
#else
static void site(void)
{
}
#endif

static void (*copy)(void);
static atomic_long hits;
static atomic_bool is_done;
static pthread_t firing_thread;

static char *page_of_pad(void)
{
	char *pad = (char *)site + PAD_DISTANCE;

	return pad - (unsigned long)pad % PAGE;
}

static long fire(long count)
{
	for (long i = 0; i < count; i++, hits++)
		site();
	return count;
}

static void *keep_firing(void *unused)
{
	while (!is_done)
		fire(1);
	return unused;
}

static long start_firing(long unused)
{
	pthread_create(&firing_thread, NULL, keep_firing, NULL);
	while (!hits)
		usleep(1000);
	return unused;
}

static long stop_firing(long unused)
{
	is_done = true;
	pthread_join(firing_thread, NULL);
	return unused + hits;
}

static long load_library(long unused)
{
	return unused + (dlopen("./sbrk_plugin", RTLD_NOW | RTLD_GLOBAL) != NULL);
}

static long grow_heap(long unused)
{
	long (*grow_heap_to)(const char *address) = dlsym(RTLD_DEFAULT, "grow_heap_to");

	return unused + grow_heap_to(page_of_pad());
}

// Puts breakpoints where the pad is, by the call that the number chooses.
static long cover_pad(long call)
{
	enum { ALL = PROT_READ | PROT_WRITE | PROT_EXEC, PRIVATE = MAP_PRIVATE | MAP_ANONYMOUS };
	char *wanted = page_of_pad(), *page;

	if (call == SYS_munmap)
		munmap(wanted - PAGE, 3 * (size_t)PAGE);
	page = mmap(call == SYS_mremap ? NULL : wanted, PAGE, ALL,
		    PRIVATE | (call == SYS_mmap ? MAP_FIXED : 0), -1, 0);
	memset(page, INT3, PAGE);
	if (call == SYS_mremap)
		page = mremap(page, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, wanted);
	return page == wanted;
}

// Runtimes and loaders do this all the time.
static long replace_own_pages(long count)
{
	char *page = page_of_pad() + PAGE;

	for (long i = 0; i < count; i++) {
		if (mmap(page, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) !=
			    page ||
		    munmap(page, PAGE))
			return 0;
	}
	return count;
}

// No other code lies within a jump's reach of the copy.
static long make_copy(long unused)
{
	copy = mmap((void *)0x200000000000, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
		    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memcpy(copy, site, CODE_SIZE);
	return unused;
}

// Programs do this to get huge pages.
static long move_code(long unused)
{
	extern char __executable_start[], etext[]; // NOLINT(bugprone-reserved-identifier)
	size_t size = etext - __executable_start + PAGE - (unsigned long)etext % PAGE;
	char *moved = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(moved, __executable_start, size);
	mprotect(moved, size, PROT_READ | PROT_EXEC);
	return unused + (mremap(moved, size, size, MREMAP_MAYMOVE | MREMAP_FIXED,
				__executable_start) == __executable_start);
}

static long is_restored(long unused)
{
	return unused + (((const volatile unsigned char *)site)[1] == NOP);
}

static long run_copy(long count)
{
	for (long i = 0; i < count; i++)
		copy();
	return count;
}

// This program's imports do not show the call.
static long lock_memory(long unused)
{
	return unused + syscall(SYS_mlockall, MCL_CURRENT | MCL_FUTURE);
}

static long open_userfaultfd(long unused)
{
	return unused + (syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY) >= 0);
}

// Its only thread spends most of its time in calls that a signal would cut short.
static long pour(long unused)
{
	static char bytes[4 << 20];
	int ends[2], zeros = open("/dev/zero", O_RDONLY);

	if (pipe(ends))
		abort();
	if (!fork()) {
		close(ends[1]);
		while (read(ends[0], bytes, sizeof bytes) > 0)
			;
		_exit(0);
	}
	for (long round = 0;; round++) {
		if ((round % 64 ? read(zeros, bytes, sizeof bytes)
				: write(ends[1], bytes, sizeof bytes)) != sizeof bytes)
			abort();
		for (volatile int i = 0; i < 20000; i++)
			;
	}
	return unused;
}

int main(void)
{
	static const struct {
		const char *verb;
		long (*run)(long number);
	} commands[] = { { "fire", fire },
			 { "start", start_firing },
			 { "stop", stop_firing },
			 { "load", load_library },
			 { "grow", grow_heap },
			 { "cover", cover_pad },
			 { "replace", replace_own_pages },
			 { "copy", make_copy },
			 { "run", run_copy },
			 { "lock", lock_memory },
			 { "userfaultfd", open_userfaultfd },
			 { "pour", pour },
			 { "move", move_code },
			 { "restored", is_restored } };
	char line[64];

	setvbuf(stdout, NULL, _IONBF, 0);
	printf("%d\n", getpid());
	while (fgets(line, sizeof line, stdin))
		for (size_t i = 0; i < sizeof commands / sizeof *commands; i++)
			if (!strncmp(line, commands[i].verb, strlen(commands[i].verb)))
				printf("%ld\n",
				       commands[i].run(
					       strtol(line + strlen(commands[i].verb), NULL, 10)));
}
