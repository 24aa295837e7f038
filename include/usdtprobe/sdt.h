/*
 * Makes a program's <sys/sdt.h> markers cheaper to trace on x86-64, with no change to its source:
 *
 *     cc -include usdtprobe/sdt.h ...
 *
 * Each marker's nop is followed by a ten-byte nop, which a recent kernel turns into a call, so that
 * a hit does not trap. The note still points at the first nop, where other tracers expect it.
 */
#ifndef USDTPROBE_SDT_H
#define USDTPROBE_SDT_H

#if defined __x86_64__ && defined __LP64__
#pragma GCC system_header

#pragma push_macro("STAP_SDT_ARG_CONSTRAINT")
#pragma push_macro("SDT_USE_VARIADIC")
#undef SDT_USE_VARIADIC
#define SDT_USE_VARIADIC
#include <sys/sdt.h>
#pragma pop_macro("SDT_USE_VARIADIC")
#pragma pop_macro("STAP_SDT_ARG_CONSTRAINT")

/* clang-format off */
/* 90, then 66 2e 0f 1f 84 00 00 00 00 00. A comma would split the macro argument that this is. */
#undef _SDT_NOP
#define _SDT_NOP nop; .8byte 0x841f0f2e66; .2byte 0

/*
 * <sys/sdt.h> reads its settings when it is included, which now is before the program has made
 * them. These read them at each marker instead. A setting that is no macro keeps its own name, and
 * so selects the USDTPROBE_UNSET_ macro whose comma moves USDTPROBE_OTHERWISE into second
 * place.
 */
#define USDTPROBE_THEN(then, otherwise) then
#define USDTPROBE_OTHERWISE(then, otherwise) otherwise
#define USDTPROBE_SECOND(first, second, ...) second
#define USDTPROBE_PICK(...) USDTPROBE_SECOND(__VA_ARGS__, USDTPROBE_THEN, ~)
#define USDTPROBE_PICKER(setting) USDTPROBE_PICK(USDTPROBE_UNSET_##setting)
#define USDTPROBE_IF_SET(setting, then, otherwise) USDTPROBE_PICKER(setting)(then, otherwise)
#define USDTPROBE_UNSET_STAP_SDT_ARG_CONSTRAINT ~, USDTPROBE_OTHERWISE
#define USDTPROBE_UNSET__SDT_HAS_SEMAPHORES ~, USDTPROBE_OTHERWISE

/* The names are joined only if there are semaphores, as a name may be a string literal otherwise. */
#define USDTPROBE_JOIN(provider, name) provider##_##name##_semaphore
#define USDTPROBE_ZERO(provider, name) 0
#define USDTPROBE_USE(provider, name) __asm__ __volatile__("" :: "m"(provider##_##name##_semaphore))
#define USDTPROBE_NOTHING(provider, name) (void)0

#undef _SDT_SEMAPHORE
#define _SDT_SEMAPHORE(provider, name) \
	_SDT_ASM_1(.8byte USDTPROBE_IF_SET(_SDT_HAS_SEMAPHORES, USDTPROBE_JOIN, USDTPROBE_ZERO)(provider, name))

#ifndef __ASSEMBLER__
#undef _SDT_ARG_CONSTRAINT_STRING
#define _SDT_ARG_CONSTRAINT_STRING(setting) USDTPROBE_IF_SET(setting, _SDT_STRINGIFY(setting), "nor")
#undef _SDT_NOTE_SEMAPHORE_USE
#define _SDT_NOTE_SEMAPHORE_USE(provider, name) \
	USDTPROBE_IF_SET(_SDT_HAS_SEMAPHORES, USDTPROBE_USE, USDTPROBE_NOTHING)(provider, name);
#endif
/* clang-format on */

#endif
#endif
