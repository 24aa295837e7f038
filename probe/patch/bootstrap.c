#include "patch/bootstrap.h"

#ifdef __x86_64__
#include <asm/unistd.h>

#define TEXT_OF(number) #number
#define CALL(number) "mov $" TEXT_OF(number) ", %eax; syscall\n"

// It waits in ppoll, as most other calls would spoil the kernel's note of how to restart the
// thread's own.
// clang-format off
__asm__(".pushsection .rodata\n"
	".globl bootstrap_start, bootstrap_done, bootstrap_leaving, bootstrap_end\n"
	"bootstrap_start:\n"
	"	or $-1, %r8\n"
	"	xor %r9d, %r9d\n"
	"	mov %r13, %r14\n"
	".Lnext_call:\n"
	"	cmp %r13, %r12\n"
	"	je .Lnext_pages\n"
	"	mov (%r12), %rax\n"
	"	mov 8(%r12), %rdi\n"
	"	mov 16(%r12), %rsi\n"
	"	mov 24(%r12), %rdx\n"
	"	mov 32(%r12), %r10\n"
	"	syscall\n"
	"	test %rax, %rax\n"
	"	js bootstrap_done\n"
	"	add $40, %r12\n"
	"	jmp .Lnext_call\n"
	".Lnext_pages:\n"
	"	cmp %r15, %r14\n"
	"	je bootstrap_done\n"
	"	mov (%r14), %rbp\n"
	"	add $8, %r14\n"
	"	mov %rbp, %rdi\n"
	"	and $-4096, %rdi\n"
	"	mov %ebp, %esi\n"
	"	and $0xffc, %esi\n"
	"	shl $10, %esi\n"
	"	mov $3, %edx\n"		// PROT_READ | PROT_WRITE
	"	mov $0x100022, %r10d\n"	// MAP_FIXED_NOREPLACE | MAP_ANONYMOUS | MAP_PRIVATE
	CALL(__NR_mmap)
	"	cmp %rax, %rdi\n"
	"	jne .Lnext_pages\n"
	"	and $3, %ebp\n"
	"	lea (%rbx,%rbp), %rax\n"
	"	mov %esi, %ecx\n"
	"	shr $3, %ecx\n"
	"	rep stosq\n"
	"	sub %rsi, %rdi\n"
	"	mov $5, %edx\n"		// PROT_READ | PROT_EXEC
	CALL(__NR_mprotect)
	"	test %eax, %eax\n"
	"	jz .Lnext_pages\n"
	CALL(__NR_munmap)
	"	jmp .Lnext_pages\n"
	"bootstrap_done:\n"
	"	xor %edi, %edi\n"
	"	xor %esi, %esi\n"
	"	mov %r15, %rdx\n"
	"	xor %r10d, %r10d\n"
	CALL(__NR_ppoll)
	"	mov $2, %edi\n"		// SIG_SETMASK
	"	lea 16(%r15), %rsi\n"
	"	xor %edx, %edx\n"
	"	mov $8, %r10d\n"
	CALL(__NR_rt_sigprocmask)
	"bootstrap_leaving:\n"
	"	lea 24(%r15), %rsp\n"
	"	.irp name, r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8, rax, rcx, rdx, rsi, rdi\n"
	"	pop %\\name\n"
	"	.endr\n"
	"	popfq\n"
	"	ret $128\n"
	"bootstrap_end:\n"
	".popsection\n");
// clang-format on
#endif
