#include "tools/footprint/syscall.h"

#include "bpf/tools/footprint/footprint.h"

#include <seccomp.h>

#ifdef __x86_64__
#define COMPAT_ARCHITECTURE SCMP_ARCH_X86
#define COMPAT_PREFIX "i386:"
#else
#define COMPAT_ARCHITECTURE SCMP_ARCH_ARM
#define COMPAT_PREFIX "arm:"
#endif

void syscall_add_name(name_list *list, int abi, int number)
{
	const char *prefix = abi == ABI_COMPAT ? COMPAT_PREFIX : "";
	char *name = seccomp_syscall_resolve_num_arch(
		abi == ABI_COMPAT ? COMPAT_ARCHITECTURE : SCMP_ARCH_NATIVE, number);

	if (name)
		vec_push(list, xasprintf("%s%s", prefix, name));
	else if (number == FOOTPRINT_SYSCALL_NUMBERS - 1)
		vec_push(list, xasprintf("%ssyscall_out_of_range", prefix));
	else
		vec_push(list, xasprintf("%ssyscall_%d", prefix, number));
	free(name);
}
