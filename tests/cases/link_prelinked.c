// A note from before the file was moved: its site, base and semaphore are all off by one amount.
// build: gcc -O2 -o case "$SRC"
// probe: demo:hit
#include <stdio.h>
#include <sys/sdt.h>

__attribute__((used, section(".probes"))) static volatile unsigned short semaphore;

__attribute__((noipa)) static void fire(void)
{
	__asm__ volatile("1: nop\n"
			 ".pushsection .note.stapsdt, \"\", \"note\"\n"
			 ".balign 4\n"
			 ".4byte 8, 3f - 2f, 3\n"
			 ".asciz \"stapsdt\"\n"
			 "2: .8byte 1b + 0x30000, _.stapsdt.base + 0x30000, semaphore + 0x30000\n"
			 ".asciz \"demo\", \"hit\", \"\"\n"
			 "3: .balign 4\n"
			 ".popsection");
}

int main(void)
{
	STAP_PROBE(demo, provides_base);
	getchar();
	if (semaphore)
		fire();
	puts("[]");
	return 0;
}
