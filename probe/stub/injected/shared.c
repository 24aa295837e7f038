// For any questions.
#define POSSIBLE_FEATURES STUB_ALL_FEATURES
#define ASSUMED_FEATURES 0
#define IS_SHARED true
#include "stub/injected/hit.h"

void run_shared_hit(struct frame *frame)
{
	run_hit(frame);
}
