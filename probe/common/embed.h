// Files built into the program. The Makefile finds this macro at the start of a line.
#pragma once

// Defines name_start and name_end; a NUL byte stands at name_end. They are global, as -flto may
// move their users into another object.
#define EMBED_FILE(name, path)                                                        \
	__asm__(".globl " #name "_start, " #name "_end\n"                             \
		".pushsection .rodata." #name ",\"a\"\n.balign 8\n" #name "_start:\n" \
		".incbin \"" path "\"\n" #name "_end:\n.byte 0\n.popsection");        \
	extern const char name##_start[] __attribute__((visibility("hidden"))),       \
		name##_end[] __attribute__((visibility("hidden")))
