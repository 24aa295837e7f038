// Operands that complete a register's page with a symbol's low bits, for a global and a thread.
// build: gcc -O2 -o case "$SRC"
// probe: demo:hit
// arm64 only: its operands are arm64 assembly
#include "written_site.h"

#include <stdio.h>

long cells[4] = { 10, -11, 12, 13 };
__thread int depths[2000] = { [1500] = -7 };

int main(void)
{
	long page;

	getchar();
	__asm__ volatile("adrp %0, cells+8\n" SITE("-8@[%0, :lo12:cells+8]")
			 : "=r"(page)
			 :
			 : "memory");
	puts("[-11]");
	__asm__ volatile("mrs %0, tpidr_el0; add %0, %0, :tprel_hi12:depths+6000, lsl 12\n" SITE(
				 "-4@[%0, :tprel_lo12_nc:depths+6000]")
			 : "=r"(page)
			 :
			 : "memory");
	puts("[-7]");
	return 0;
}
