// Constants, and between them operands that cannot be read: nonsense, vectors, a bad address.
// build: gcc -O2 -o case "$SRC"
// probe: demo:hit
// arm64 only: its operands are arm64 assembly
#include "written_site.h"

#include <stdio.h>

int main(void)
{
	getchar();
	__asm__ volatile(SITE(
		"-4@5 -4@#-5 4@-1 1@-56 -1@200 -8@0x7f 8@18446744073709551615 -8@-9223372036854775808 7"));
	puts("[5,-5,4294967295,200,-56,127,18446744073709551615,-9223372036854775808,7]");
	__asm__ volatile(
		SITE("-4@1 8@x31 -4@2 8@d0 8@v1 -4@3 -4@[%0, 16] 4@[%0, :lo12:nowhere] -4@4")
		:
		: "r"(8L));
	puts("[1,null,2,null,null,3,null,null,4]");
	return 0;
}
