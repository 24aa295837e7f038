// The one program behind every USDT site.
#define IS_TRACEPOINT false
#include "bpf/handler/hit.h"
#include "bpf/handler/tasks.h"

SEC("uprobe.s")
int on_hit(void *context)
{
	return handle(context);
}
