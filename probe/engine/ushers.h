// While a hook waits for our answer, it keeps its CPU. The scheduler does not know that, and may
// queue the thread that is to answer right behind it. An usher moves that thread away. There are
// two on different CPUs, so that one of them can run.
#pragma once

#include "bpf/task_event.h"

struct ushers;

// They look at the doorbells whenever something is added to the ring buffer `fd`.
struct ushers *ushers_start(int fd, const struct doorbell *doorbells);
// The calling thread is the one that answers from now on.
void ushers_serve_caller(struct ushers *ushers);
void ushers_finish(struct ushers *ushers);
