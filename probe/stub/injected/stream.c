// For one trace.
#define POSSIBLE_FEATURES STUB_STREAM_FEATURES
#define ASSUMED_FEATURES FEATURE_STREAM
#define IS_SHARED false
#include "stub/injected/hit.h"

void run_stream_hit(struct frame *frame)
{
	run_hit(frame);
}
