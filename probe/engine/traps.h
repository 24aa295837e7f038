// A program that copies armed code copies its breakpoints too. The kernel has no uprobe for those,
// and answers each with SIGTRAP. Every usdtprobe that has armed such code hears of the trap, but
// only one can hold the thread, so that one repairs it for all.
#pragma once

#include "engine/watch.h"

// Returns whether the thread is held and the breakpoint is gone, so that it can go on without the
// signal.
bool traps_take(struct watch *watch, const struct hold *hold);
