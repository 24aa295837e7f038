// Acts on the side band's records, which tell what each process has mapped and when, and on the
// hooks' task events, for which a thread may be held.
#pragma once

#include "engine/watch.h"

void events_take_record(struct watch *watch, const struct sideband_record *record);
// Before arming.
void events_take(struct watch *watch, const struct hold *hold);
// After arming: does what is left to do in the held process, and says how to release it.
enum release events_finish(struct watch *watch, const struct hold *hold);
// Makes up for records or events that did not fit their buffers since that time.
void events_recover(struct watch *watch, uint64_t since_ns);
