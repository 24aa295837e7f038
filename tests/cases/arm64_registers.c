// Every general register with a value of its own, the low part of one, and their other names.
// build: gcc -O2 -o case "$SRC"
// probe: demo:hit
// arm64 only: its operands are arm64 assembly
#include <stdio.h>
#include <sys/sdt.h>

void fire_every_register(void);

// clang-format off
__asm__(".text; .balign 4; .type fire_every_register, %function; fire_every_register:\n"
	".irp n,19,20,21,22,23,24,25,26,27,28,29,30; str x\\n, [sp, -16]!; .endr\n"
	".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30\n"
	"mov x\\n, -100-\\n; .endr\n"
	STAP_PROBE_ASM(demo, hit, -8@x0 -8@x1 -8@x2 -8@x3 -8@x4 -8@x5 -8@x6 -8@x7 -8@x8 -8@x9 -8@x10 -8@x11)
	STAP_PROBE_ASM(demo, hit, -4@w12 -4@w13 -4@w14 -4@w15 -4@w16 -4@w17 -4@w18 -4@w19 -4@w20 -4@w21 -4@w22 -4@w23)
	STAP_PROBE_ASM(demo, hit, -8@x24 -8@x25 -8@x26 -8@x27 -8@x28 -8@x29 -8@x30 -8@fp -8@lr 8@xzr -4@wzr)
	".irp n,30,29,28,27,26,25,24,23,22,21,20,19; ldr x\\n, [sp], 16; .endr; ret");
// clang-format on

static void print_run(int first, int last, const char *rest)
{
	for (int n = first; n <= last; n++)
		printf("%c%d", n == first ? '[' : ',', -100 - n);
	printf("%s]\n", rest);
}

__attribute__((noipa)) static void fire_low_parts(unsigned long bits)
{
	// clang-format off
	__asm__ volatile(STAP_PROBE_ASM(demo, hit, -1@%w0 1@%x0 -2@%x0 2@%w0 -4@%w0 4@%w0 -4@%x0 4@%x0 %w0 %x0)
			 : : "r"(bits));
	// clang-format on
	printf("[%d,%u,%d,%u,%d,%u,%d,%u,%u,%ld]\n", (signed char)bits, (unsigned char)bits,
	       (short)bits, (unsigned short)bits, (int)bits, (unsigned)bits, (int)bits,
	       (unsigned)bits, (unsigned)bits, (long)bits);
}

__attribute__((noipa)) static void fire_stack_pointer(void)
{
	unsigned long copy;

	// clang-format off
	__asm__ volatile("mov %0, sp\n" STAP_PROBE_ASM(demo, hit, -8@sp 4@wsp) : "=r"(copy));
	// clang-format on
	printf("[%lu,%u]\n", copy, (unsigned)copy);
}

int main(void)
{
	getchar();
	fire_every_register();
	print_run(0, 11, "");
	print_run(12, 23, "");
	print_run(24, 30, ",-129,-130,0,0");
	fire_low_parts(0x1122334485a6c7e8);
	fire_low_parts(0xf1e2d3c415263748);
	fire_stack_pointer();
	return 0;
}
