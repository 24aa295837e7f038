// The handler behind every USDT site. A run loads one of these.
#define IS_TRACEPOINT false
#include "bpf/handler/hit.h"

SEC("uprobe.s")
int on_plain_hit(void *context)
{
	return handle(context, HANDLER_PLAIN);
}

SEC("uprobe.s")
int on_hit(void *context)
{
	return handle(context, HANDLER_SINGLE);
}

SEC("uprobe.s")
int on_shared_hit(void *context)
{
	return handle(context, HANDLER_MANY);
}
