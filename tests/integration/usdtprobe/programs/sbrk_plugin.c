// A library that grows the heap by itself.
#include <unistd.h>

// Returns whether the heap has reached the address.
long grow_heap_to(const char *address)
{
	enum { STEP = 32 << 20 };

	while ((const char *)sbrk(0) <= address)
		if (sbrk(STEP) == (void *)-1) // NOLINT(performance-no-int-to-ptr)
			return 0;
	return 1;
}
