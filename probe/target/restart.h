#pragma once

#include <sys/types.h>

// Under ptrace, even an ignored signal makes calls such as epoll_wait fail with EINTR. This has the
// stopped thread repeat its call instead, unless a signal handler is about to run.
void restart_interrupted_call(pid_t thread);
