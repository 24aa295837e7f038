#include "dwarf/arch.h"

// A signal frame is a siginfo and a ucontext, whose mcontext has the fault address before x0.
enum { SIGINFO_SIZE = 128, MCONTEXT_OFFSET = 176, FAULT_ADDRESS_SIZE = 8 };

const struct arch arch_arm64 = {
	.word_size = 8,
	.column_count = 33,
	.fp = 29,
	.sp = 31,
	.pc = 32,
	.pt_regs_index = { 0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16,
			   17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32 },
	.signs_addresses = true,
	.frame_record_floats = true,
	.signal_trampoline = "__kernel_rt_sigreturn",
	.signal_context_offset = SIGINFO_SIZE + MCONTEXT_OFFSET + FAULT_ADDRESS_SIZE,
};
