// A 32-bit program: four-byte addresses in the note, 32-bit base registers and a four-byte pointer.
// It makes its own system calls, so it needs no 32-bit C library.
// build: gcc -m32 -O2 -ffreestanding -fno-pie -fno-stack-protector -nostdlib -static -I/usr/include/x86_64-linux-gnu -o case "$SRC"
// probe: demo:hit(int n, unsigned int mask, char *text)
// x86 only: it is an i386 program
#include <sys/sdt.h>

enum { CALL_EXIT = 1, CALL_READ = 3, CALL_WRITE = 4 };

static int call(int number, int a, void *b, int c)
{
	__asm__ volatile("int $0x80" : "+a"(number) : "b"(a), "c"(b), "d"(c) : "memory");
	return number;
}

static int getchar(void)
{
	unsigned char c = 0;

	return call(CALL_READ, 0, &c, 1) == 1 ? c : -1;
}

static void put(const char *text)
{
	for (; *text; text++)
		call(CALL_WRITE, 1, (void *)text, 1);
}

static void put_unsigned(unsigned n)
{
	char digit[2] = { '0' + n % 10, 0 };

	if (n >= 10)
		put_unsigned(n / 10);
	put(digit);
}

__attribute__((noipa)) static void fire(int n, unsigned *mask, char *text)
{
	STAP_PROBE3(demo, hit, n, *mask, text);
	put(n < 0 ? "[-" : "[");
	put_unsigned(n < 0 ? -n : n);
	put(",");
	put_unsigned(*mask);
	put(",\"");
	put(text);
	put("\"]\n");
}

__attribute__((force_align_arg_pointer)) void _start(void)
{
	char text[] = "narrow";

	getchar();
	for (int i = -1; i <= 1; i++) {
		unsigned mask = 0xfffffff0 + i;

		fire(1000 * i, &mask, text);
	}
	call(CALL_EXIT, 0, 0, 0);
}
