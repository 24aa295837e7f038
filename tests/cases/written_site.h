// A site of demo:hit whose operands are a string, as STAP_PROBE_ASM cannot take those with commas.
#pragma once

#include <sys/sdt.h>

// clang-format off
#define SITE(operands)                                                            \
	"990: nop\n"                                                              \
	".pushsection .note.stapsdt, \"\", \"note\"; .balign 4\n"                 \
	".4byte 8, 992f - 991f, 3; .asciz \"stapsdt\"\n"                          \
	"991: .8byte 990b, _.stapsdt.base, 0\n"                                   \
	".asciz \"demo\"; .asciz \"hit\"; .asciz \"" operands "\"\n"              \
	"992: .balign 4; .popsection\n" _SDT_ASM_BASE
// clang-format on
