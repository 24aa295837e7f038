// literals WAY: fires literal:say(text, is_new) many times with a constant that says "old". It then
// changes the constant to "new" in that way, and fires as many times again.
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sdt.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PAGE = 4096, BURST = 300, WRITABLE = PROT_READ | PROT_WRITE, OWN_MEMFD = 100, EITHER = -1 };

static const char constant[PAGE] __attribute__((aligned(PAGE))) = "old";
static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMN";
extern const char __executable_start[]; // NOLINT(*-reserved-identifier,cert-dcl*)

static __attribute__((noinline)) void say(const char *text, long is_new)
{
	STAP_PROBE2(literal, say, text, is_new);
}

static void fire(const char *text, long is_new)
{
	for (int i = 0; i < BURST; i++)
		say(text, is_new);
}

static void must(bool has_worked)
{
	if (!has_worked)
		err(EXIT_FAILURE, "cannot change the constant");
}

static void put_text(void *at, const char *text)
{
	must(at != MAP_FAILED);
	memcpy(at, text, strlen(text) + 1);
}

static void write_unprotected(const char *text)
{
	must(!mprotect((void *)constant, PAGE, WRITABLE));
	put_text((void *)constant, text);
	must(!mprotect((void *)constant, PAGE, PROT_READ));
}

static void unprotect(void)
{
	fire(constant, false);
	write_unprotected("new");
	fire(constant, true);
}

// A page that is the process's own already can become writable without a flush of the TLB.
static void unprotect_again(void)
{
	write_unprotected("old");
	fire(constant, false);
	must(!mprotect((void *)constant, PAGE, WRITABLE));
	put_text((void *)constant, "new");
	fire(constant, true);
}

static void poke_after_burst(void)
{
	int memory = open("/proc/self/mem", O_WRONLY);

	fire(constant, false);
	must(pwrite(memory, "new", sizeof "new", (off_t)constant) > 0);
	fire(constant, true);
}

static void poke_again(void)
{
	write_unprotected("old");
	poke_after_burst();
}

static void map_over(void)
{
	fire(constant, false);
	put_text(mmap((void *)constant, PAGE, WRITABLE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
		      0),
		 "new");
	fire(constant, true);
}

// The child of the second fork has the same address, but other text.
static void change_in_child(void)
{
	for (int is_new = 0; is_new < 2; is_new++) {
		if (fork()) {
			wait(NULL);
			continue;
		}
		if (is_new)
			write_unprotected("new");
		fire(constant, is_new);
		_exit(0);
	}
}

static atomic_int stage;

static void *change_soon(void *unused)
{
	while (stage != 1)
		;
	write_unprotected("new");
	stage = 2;
	return unused;
}

// The hits that race with the change may have either text.
static void change_in_thread(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, change_soon, NULL);
	fire(constant, false);
	for (stage = 1; stage != 2;)
		say(constant, EITHER);
	fire(constant, true);
	pthread_join(thread, NULL);
}

static void write_other_file(void)
{
	int file = creat("text", 0600);
	const char *text;

	must(write(file, "old", sizeof "old") > 0 && !close(file));
	text = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, open("text", O_RDONLY), 0);
	must(text != MAP_FAILED && *(const volatile char *)text);
	fire(text, false);
	must(write(open("text", O_WRONLY), "new", sizeof "new") > 0);
	fire(text, true);
}

static void run_from_memfd(void)
{
	int program = open("/proc/self/exe", O_RDONLY);
	struct stat status;

	must(dup2(memfd_create("literals", 0), OWN_MEMFD) >= 0 && !fstat(program, &status) &&
	     sendfile(OWN_MEMFD, program, NULL, status.st_size) == status.st_size);
	fexecve(OWN_MEMFD, (char *[]){ "literals", "in-memfd", NULL }, environ);
	must(false);
}

static void write_own_memfd(void)
{
	void *shared =
		mmap(NULL, PAGE, WRITABLE, MAP_SHARED, OWN_MEMFD, constant - __executable_start);

	fire(constant, false);
	put_text(shared, "new");
	fire(constant, true);
}

// Here is_new is the text's length.
static void fire_each_length(void)
{
	for (size_t length = 0; length < sizeof letters; length++)
		fire(letters + strlen(letters) - length, (long)length);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} ways[] = { { "mprotect", unprotect },	     { "mprotect-again", unprotect_again },
		     { "poke", poke_after_burst },   { "poke-again", poke_again },
		     { "mmap", map_over },	     { "fork", change_in_child },
		     { "thread", change_in_thread }, { "file", write_other_file },
		     { "memfd", run_from_memfd },    { "in-memfd", write_own_memfd },
		     { "lengths", fire_each_length } };

	for (size_t i = 0; argc == 2 && i < sizeof ways / sizeof *ways; i++)
		if (!strcmp(argv[1], ways[i].name))
			ways[i].run();
}
