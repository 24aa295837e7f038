// Code that a program copies to another address takes its jumps along, and those then lead to no
// pad. A jump changes nothing but the instruction pointer, so the fault can be undone.
#pragma once

#include "engine/watch.h"

// Returns whether the fault was such a one. The copy then has the file's byte again, and the thread
// stands there.
bool strays_take(struct watch *watch, const struct hold *hold);
