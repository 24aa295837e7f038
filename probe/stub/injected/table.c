// For one count or hist.
#define POSSIBLE_FEATURES STUB_TABLE_FEATURES
#define ASSUMED_FEATURES (FEATURE_KEY | FEATURE_EXPRESSIONS)
#define IS_SHARED false
#include "stub/injected/hit.h"

void run_table_hit(struct frame *frame)
{
	run_hit(frame);
}
