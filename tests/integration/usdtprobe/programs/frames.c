// Fires frames:reached for each line on stdin, and then answers with an empty line.
//   inlined  through two functions that are inlined
//   jit      through a new copy of some code, outside any file
//   NAME     likewise, once it has given that copy this name in /tmp/perf-PID.map
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sdt.h>
#include <unistd.h>

#define INLINED static inline __attribute__((always_inline))

static volatile int calls;

INLINED void inner(void)
{
	STAP_PROBE(frames, reached); // in inner
	calls++;
}

INLINED void middle(void)
{
	inner(); // in middle
	calls++;
}

__attribute__((noinline)) static void outer(void)
{
	middle(); // in outer
	calls++;
}

// It calls its argument, and has a frame pointer.
extern const char model[], model_end[];
__asm__(".globl model, model_end\n.pushsection .rodata\n.balign 4\nmodel:\n"
#ifdef __x86_64__
	"push %rbp; mov %rsp, %rbp; call *%rdi; leave; ret\n"
#else
	"stp x29, x30, [sp, -16]!\nmov x29, sp\nblr x0\nldp x29, x30, [sp], 16\nret\n"
#endif
	"model_end:\n.popsection");

static void run_copy(const char *name)
{
	size_t size = (size_t)model_end - (size_t)model;
	char *code = mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[32];
	FILE *map;

	memcpy(code, model, size);
	__builtin___clear_cache(code, code + size);
	snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
	if (name && (map = fopen(path, "a"))) {
		fprintf(map, "%zx %zx %s\n", (size_t)code, size, name);
		fclose(map);
	}
	((void (*)(void (*)(void)))code)(outer);
	calls++;
}

int main(void)
{
	char line[256];

	while (fgets(line, sizeof line, stdin)) {
		line[strcspn(line, "\n")] = '\0';
		if (strcmp(line, "inlined") == 0)
			outer(); // in main
		else
			run_copy(strcmp(line, "jit") != 0 ? line : NULL);
		puts("");
		fflush(stdout);
	}
	return 0;
}
