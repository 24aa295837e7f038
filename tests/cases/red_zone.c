// The 128 bytes below the stack pointer hold operands, and must survive every hit: a kernel may
// turn a wide marker into a call after the first.
// build: gcc -O2 -mno-red-zone -o case "$SRC"
// probe: demo:hit
// x86 only: only x86-64 has a red zone
#include <stdio.h>
#include <sys/sdt.h>

__attribute__((noipa)) static long changed_bits(long seed)
{
	long changed = 0;

	// clang-format off
	__asm__ volatile(".irp n,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16\n"
			 "lea \\n(%1), %%rax; mov %%rax, -8*\\n(%%rsp)\n"
			 ".endr\n"
			 "mov %1, %%r11; mov %1, %%rcx\n"
			 STAP_PROBE_ASM(demo, hit, -8@-8(%%rsp) -8@-16(%%rsp) -8@-128(%%rsp) -8@%%rax -8@%%rcx -8@%%r11)
			 "xor %%rcx, %%r11; or %%r11, %0\n"
			 ".irp n,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16\n"
			 "lea \\n(%1), %%rax; xor -8*\\n(%%rsp), %%rax; or %%rax, %0\n"
			 ".endr"
			 : "+&r"(changed) : "r"(seed) : "rax", "rcx", "r11", "cc", "memory");
	// clang-format on
	return changed;
}

int main(void)
{
	getchar();
	for (long seed = -5000; seed < 0; seed += 100) {
		if (changed_bits(seed))
			return 1;
		printf("[%ld,%ld,%ld,%ld,%ld,%ld]\n", seed + 1, seed + 2, seed + 16, seed + 16,
		       seed, seed);
	}
	return 0;
}
