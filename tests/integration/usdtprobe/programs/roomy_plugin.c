// A library for the puppet to load, whose probe can be patched: a jump from it would lead far
// below.
#include <sys/sdt.h>

int plugin_call(long n)
{
	STAP_PROBE1(plugin, call, n);
#ifdef __x86_64__
	__asm__ volatile("lea -0x40(%%rdi), %%rax" ::: "rax");
#endif
	return 1;
}
