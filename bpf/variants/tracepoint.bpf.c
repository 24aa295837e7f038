// For any questions at tracepoints, where the handler cannot sleep and may read kernel memory.
#include "bpf/variants/features.h"

#define POSSIBLE_FEATURES FEATURES_ALL
#define ASSUMED_FEATURES 0
#define IS_SHARED true
#define IS_TRACEPOINT true
#include "bpf/handler/hit.h"

SEC("tracepoint")
int on_hit(void *context)
{
	handle(context);
	return KEEP_EVENT;
}
