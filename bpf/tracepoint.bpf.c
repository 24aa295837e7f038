// The same for tracepoints, where it cannot sleep and may read kernel memory.
#define IS_TRACEPOINT true
#include "bpf/handler/hit.h"

enum { KEEP_EVENT = 1 }; // for the tracepoint's other users

SEC("tracepoint")
int on_hit(void *context)
{
	handle(context, HANDLER_SINGLE);
	return KEEP_EVENT;
}

SEC("tracepoint")
int on_shared_hit(void *context)
{
	handle(context, HANDLER_MANY);
	return KEEP_EVENT;
}
