// Acts on the side band's notices, which tell what each process has mapped and when, and on the
// hooks' task events, for which a thread may be held.
#pragma once

#include "engine/watch.h"

void events_take_notice(struct watch *watch, const struct notice *notice);
// Before arming.
void events_take(struct watch *watch, const struct hold *hold);
// After arming: does what is left to do in the held process, and says how to release it.
enum release events_finish(struct watch *watch, const struct hold *hold);
// Makes up for notices or events that did not fit their buffers since that time.
void events_recover(struct watch *watch, uint64_t since_ns);
