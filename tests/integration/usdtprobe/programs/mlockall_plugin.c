// A library that could lock all memory.
#include <sys/mman.h>

int lock_memory(void)
{
	return mlockall(MCL_CURRENT);
}
