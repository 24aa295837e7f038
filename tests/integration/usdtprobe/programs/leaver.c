// Fires frame:first and frame:second ten times. A jump from either, or from any later instruction
// but the last, would lead into this program.
#include <sys/sdt.h>

#ifdef __x86_64__
void fire(void);

// clang-format off
__asm__(".text\n"
	"fire: .cfi_startproc\n"
	"push %rbp; mov %rsp, %rbp; jmp 1f; 1:\n" // so that none before can stand for them
	STAP_PROBE_ASM(frame, first, 8@%rbp) STAP_PROBE_ASM(frame, second, 8@%rbp)
	".byte 0x05, 0, 0, 0, 0\n" // add $0, %eax
	"leave; ret; .cfi_endproc\n"
	".long 0x70000000\n");
// clang-format on
#else
#define fire()
#endif

int main(void)
{
	for (int i = 0; i < 10; i++)
		fire();
}
