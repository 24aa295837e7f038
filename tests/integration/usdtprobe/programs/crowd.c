// One probe at 5,000 sites. Waits for a line, then passes each site once.
#include <stdio.h>
#include <sys/sdt.h>

int main(void)
{
	getchar();
	__asm__ volatile(".rept 5000\n" STAP_PROBE_ASM(crowd, site, ) ".endr");
	return 0;
}
