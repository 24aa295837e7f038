#include "operations.h"

#include <stdatomic.h>
#include <sys/sdt.h>

uint64_t operation_start(const char *input)
{
	static _Atomic uint64_t started;
	uint64_t id = atomic_fetch_add(&started, 1) + 1;

	DTRACE_PROBE2(operations, operation_start, id, input);
	return id;
}

void operation_end(uint64_t id, const char *output)
{
	DTRACE_PROBE2(operations, operation_end, id, output);
}
