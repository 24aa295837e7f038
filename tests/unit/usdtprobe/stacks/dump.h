// What a subject writes to stdout: this, and then its stack from the stack pointer up.
#pragma once

struct dump {
	unsigned long long registers[34]; // as the 64-bit kernel's pt_regs
	char maps[16384];
};
