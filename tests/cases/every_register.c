// Each general register but the stack pointer, with a value of its own, over two sites.
// build: gcc -O2 -mno-red-zone -o case "$SRC"
// probe: demo:hit
// x86 only: its operands are x86 assembly
#include <stdio.h>
#include <sys/sdt.h>

int main(void)
{
	getchar();
	// clang-format off
	__asm__ volatile("push %%rbp; mov $-1, %%rax; mov $-2, %%rbx; mov $-3, %%rcx; mov $-4, %%rdx\n"
			 "mov $-5, %%rsi; mov $-6, %%rdi; mov $-7, %%rbp\n"
			 STAP_PROBE_ASM(demo, hit, -8@%%rax -8@%%rbx -8@%%rcx -8@%%rdx -8@%%rsi -8@%%rdi -8@%%rbp -1@%%bpl)
			 "pop %%rbp"
			 : : : "rax", "rbx", "rcx", "rdx", "rsi", "rdi");
	// clang-format on
	puts("[-1,-2,-3,-4,-5,-6,-7,-7]");
	// clang-format off
	__asm__ volatile(".irp n,8,9,10,11,12,13,14,15; mov $\\n, %%r\\n; .endr\n"
			 STAP_PROBE_ASM(demo, hit, 8@%%r8 4@%%r9d 2@%%r10w 1@%%r11b 8@%%r12 4@%%r13d 2@%%r14w 1@%%r15b)
			 : : : "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15");
	// clang-format on
	puts("[8,9,10,11,12,13,14,15]");
	return 0;
}
