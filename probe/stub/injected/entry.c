// Where a patched site enters the stub. It stays on the thread's own stack, as signal handlers,
// garbage collectors and longjmp all go by the stack pointer.
#include "stub/injected/runtime.h"

#define TEXT_OF(value) #value
#define NUMBER(macro) TEXT_OF(macro)

// The code is compiled without vector instructions, so only these registers need saving. popf is
// slow, and so is kept for when the direction flag or the alignment check is set.
__asm__(".section .text.entry, \"ax\"\n"
	"	endbr64\n"
	"	lea -16(%rsp), %rsp\n" // ss and sp
	"	pushfq\n"
	"	lea -24(%rsp), %rsp\n" // cs, ip and orig_ax
	"	.irp name, rdi, rsi, rdx, rcx, rax, r8, r9, r10, r11, rbx, rbp, r12, r13, r14, r15\n"
	"	push %\\name\n"
	"	.endr\n"
	"	mov %rsp, %rdi\n"
	"	testl $0x40400, 144(%rsp)\n"
	"	jnz 2f\n"
	"	call choose_variant\n"
	"	mov 144(%rsp), %eax\n"
	"	bt $11, %eax\n"
	"	setc %cl\n"
	"	add $0x7f, %cl\n" // overflows if the overflow flag was set
	"	mov %al, %ah\n"
	"	sahf\n"
	"1:	pop %r15\n"
	"	lea 40(%rsp), %rsp\n" // C has kept these
	"	.irp name, r11, r10, r9, r8, rax, rcx, rdx, rsi, rdi\n"
	"	pop %\\name\n"
	"	.endr\n"
	"	lea 48(%rsp), %rsp\n"
	"	ret\n"
	"2:	pushfq\n"
	"	andl $~0x40400, (%rsp)\n"
	"	popfq\n"
	"	call choose_variant\n"
	"	push 144(%rsp)\n"
	"	popfq\n"
	"	jmp 1b\n"
	".previous");

// To forbid the calls, the tracer turns the first byte of syscall into that of a short jump. The
// second is then its distance. Unlike a flag, that also stops a thread that was preempted just
// here.
// clang-format off
__asm__(".section .text.entry, \"ax\"\n"
	"	.org " NUMBER(STUB_CALL_OFFSET) ", 0xcc\n"
	"	.globl call_unless_forbidden\n"
	"call_unless_forbidden:\n"
	"	syscall\n"
	"1:	ret\n"
	"	.org 1b + 5, 0xcc\n"
	"	mov $" NUMBER(CALL_IS_FORBIDDEN) ", %rax\n"
	"	ret\n"
	".previous");
// clang-format on

static __attribute__((used)) void choose_variant(struct frame *frame)
{
	if (unlikely(!is_run_alive() || site_of(frame)->run_tag != window.run_tag))
		return;
	if (READ_ONCE(window.variant) == VARIANT_TABLE)
		run_table_hit(frame);
	else if (READ_ONCE(window.variant) == VARIANT_STREAM)
		run_stream_hit(frame);
	else
		run_shared_hit(frame);
}

// The compiler may call these two by itself.

void *memcpy(void *to, const void *from, size_t size)
{
	copy_memory(to, size, from);
	return to;
}

void *memset(void *to, int byte, size_t size)
{
	while (size)
		((char *)to)[--size] = (char)byte;
	return to;
}
