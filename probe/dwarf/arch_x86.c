#include "dwarf/arch.h"

// The words of the 64-bit kernel's pt_regs.
enum { R15, R14, R13, R12, BP, BX, R11, R10, R9, R8, AX, CX, DX, SI, DI, IP = 16, CS, SP = 19 };
enum { USER32_CS = 0x23 };

const struct arch arch_x86_64 = {
	.word_size = 8,
	.column_count = 17,
	.fp = 6,
	.sp = 7,
	.pc = 16,
	.pt_regs_index = { AX, DX, CX, BX, SI, DI, BP, SP, R8, R9, R10, R11, R12, R13, R14, R15,
			   IP },
};

const struct arch arch_i386 = {
	.word_size = 4,
	.column_count = 9,
	.sp = 4,
	.fp = 5,
	.pc = 8,
	.pt_regs_index = { AX, CX, DX, BX, SP, BP, SI, DI, IP },
};

const struct arch *arch_x86_of(const uint64_t *pt_regs)
{
	return (uint16_t)pt_regs[CS] == USER32_CS ? &arch_i386 : &arch_x86_64;
}
