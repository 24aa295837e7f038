// The one program behind every USDT site.
#define IS_TRACEPOINT false
#include "bpf/handler/hit.h"

SEC("uprobe.s")
int on_hit(void *context)
{
	return handle(context, true);
}

SEC("uprobe.s")
int on_plain_hit(void *context)
{
	return handle(context, false);
}
