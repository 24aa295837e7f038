// The same for tracepoints, where it cannot sleep and may read kernel memory.
#define IS_TRACEPOINT true
#include "bpf/handler/hit.h"

SEC("tracepoint")
int on_hit(void *context)
{
	handle(context, true);
	return 1; // lets other users of the tracepoint have the event too
}
