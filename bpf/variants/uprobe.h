// The handler behind every USDT site.
#pragma once

#include "bpf/variants/features.h"

#ifdef __TARGET_x86_64
#define HAS_TLB_GENERATIONS true
#else
#define HAS_TLB_GENERATIONS false
#endif
#define IS_TRACEPOINT false
#include "bpf/handler/hit.h"

SEC("uprobe.s")
int on_hit(void *context)
{
	handle(context);
	return 0;
}
