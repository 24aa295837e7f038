// The handler behind every USDT site.
#pragma once

#include "bpf/variants/features.h"

#define IS_TRACEPOINT false
#include "bpf/handler/hit.h"

SEC("uprobe.s")
int on_hit(void *context)
{
	handle(context);
	return 0;
}
