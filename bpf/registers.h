// What the handler and its planner know of the CPU, as indexes of 64-bit words in pt_regs.
// MACHINE_LINK takes a call's return address, or is -1 if that goes on the stack.
#pragma once

#if defined(__x86_64__) || defined(__TARGET_x86_64)
enum { MACHINE_REGISTERS = 21, MACHINE_IP = 16, MACHINE_SP = 19, MACHINE_LINK = -1 };
#elif defined(__aarch64__) || defined(__TARGET_aarch64)
enum { MACHINE_REGISTERS = 34, MACHINE_IP = 32, MACHINE_SP = 31, MACHINE_LINK = 30 };
#else
#error "usdtprobe runs on x86-64 and arm64"
#endif
