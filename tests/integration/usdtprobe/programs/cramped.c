// cramped [unpatch]: fires each of its probes ten times, with the numbers from 0 to 9. A jump from
// any of their nops would lead into this program, so only stand-ins can be patched. With `unpatch`,
// it first makes a call that brings their uprobes back. It prints the first byte of job__start.
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sdt.h>
#include <sys/syscall.h>
#include <unistd.h>

long turn;

#ifdef __x86_64__
// clang-format off
// A jump from the first leads to the next instruction, and one from the second far below.
#define NO_ROOM ".byte 0x3d, 0, 0, 0, 0\n" // cmp $0, %eax
#define ROOM "cmp $0x90000000, %eax\n"
// No instruction on one side of it can stand for a site on the other.
#define BARRIER NO_ROOM "{disp32} jz 9f; 9:\n"
#define PROBE(name, argument) STAP_PROBE_ASM(cramped, name, argument) NO_ROOM
#define FUNCTION(name, body) \
	void name(long number); \
	__asm__(".text; .skip 1 << 17\n" #name ": .cfi_startproc\n" body \
		".cfi_endproc; .long 0x70000000; .skip 1 << 17\n")

FUNCTION(twins, "push %rbp; mov %rsp, %rbp\n" BARRIER
		STAP_PROBE_ASM(cramped, first, 8@%rbp) PROBE(second, 8@%rbp) "leave; ret\n");

#define AFTER_CALL(callee, before, body) \
	FUNCTION(callee, body "\nret\n"); \
	FUNCTION(after_##callee, before "\npush %rax; mov %rsp, %rsi; call " #callee "\n" \
				 PROBE(after_##callee, 8@%rdi) BARRIER "pop %rax; ret\n")
AFTER_CALL(storing, "", "mov %rdi, (%rsi)");
AFTER_CALL(adding, "dec %rdi", "inc %rdi");
AFTER_CALL(skipping, "", "incq (%rsp)"); // returns behind the nop
AFTER_CALL(probing, "", STAP_PROBE_ASM(cramped, in_callee, 8@%rdi));

#define BEFORE_STORE(name, offset) \
	FUNCTION(name, "push %rbp; mov %rsp, %rbp; .cfi_def_cfa %rbp, 16; sub $0x200, %rsp\n" \
		       "mov %rdi, -0x100(%rbp)\n" BARRIER PROBE(name, 8@-0x100(%rbp)) \
		       "movl $-1, " #offset "(%rbp)\n" ROOM "leave; ret\n")
BEFORE_STORE(store_above, -0xf8);
BEFORE_STORE(store_within, -0xf9);
BEFORE_STORE(store_below, -0x103);

// Odd numbers take one way, and even ones the other. Only the last START gets its END.
FUNCTION(job, BARRIER ".globl job_start; job_start:\n" PROBE(job__start, 8@turn(%rip))
	      "test $1, %edi; {disp32} jz 1f\n" ROOM "jmp 2f; 1:\n" ROOM
	      "2: cmp $9, %edi; jne 3f\n" PROBE(job__done, 8@turn(%rip)) ROOM "3: ret\n");
// clang-format on

static void (*const functions[])(long) = { twins,	   after_storing, after_adding,
					   after_skipping, after_probing, store_above,
					   store_within,   store_below,	  job };

static void fire(void)
{
	extern const volatile unsigned char job_start;

	if (!turn)
		dprintf(STDOUT_FILENO, "%x\n", job_start);
	for (size_t i = 0; i < sizeof functions / sizeof *functions; i++)
		functions[i](turn);
}
#else
#define fire()
#endif

int main(int argc, char **argv)
{
	(void)argv;
	// A program that imports mlockall is not patched at all.
	if (argc > 1)
		syscall(SYS_mlockall, MCL_CURRENT);
	for (turn = 0; turn < 10; turn++)
		fire();
}
