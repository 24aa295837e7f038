#pragma once

// A program on a tracepoint's perf event must return this, or the event's other users lose it.
enum { KEEP_EVENT = 1 };
