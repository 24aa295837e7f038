// A marker that is one five-byte nop, with an operand in the red zone that each hit must spare.
// build: gcc -O2 -mno-red-zone -o case "$SRC"
// probe: demo:hit
// x86 only: other machines have one kind of nop
#include <stdio.h>

__attribute__((noipa)) static long fire(long n)
{
	__asm__ volatile("mov %0, -8(%%rsp)\n1: .byte 0x0f, 0x1f, 0x44, 0, 0\nmov -8(%%rsp), %0\n"
			 ".pushsection .note.stapsdt, \"\", \"note\"\n.balign 4\n"
			 ".4byte 8, 3f-2f, 3\n.asciz \"stapsdt\"\n2: .8byte 1b, 0, 0\n"
			 ".asciz \"demo\", \"hit\", \"-8@-8(%%rsp)\"\n3: .balign 4\n.popsection"
			 : "+r"(n));
	return n;
}

int main(void)
{
	getchar();
	for (long i = 1; i <= 20; i++) {
		if (fire(-i) != -i)
			return 1;
		printf("[%ld]\n", -i);
	}
	return 0;
}
