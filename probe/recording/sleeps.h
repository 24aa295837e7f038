// A hit's sleeps are those of its thread since the hit before. They are one text of the hit.
#pragma once

#include "record/sleeps.h"
#include "recording/stacks.h"

enum { HIT_SLEEPS_MAX = 1 << 15 };

// It reorders them. Where they are too many, the shortest are left out.
void sleeps_encode(struct sink *message, sleep_list *sleeps);
// False at the end of the message, and if it is bad.
bool sleeps_decode_next(struct sleep *sleep, struct recorded_stacks *stacks, struct wire *message,
			bool drops_lines);
