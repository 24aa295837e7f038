// A process that resumes us, should we be stopped while a target waits for our answer.
#pragma once

#include <sys/types.h>

// It acts while `fd` stays readable, and ends when we do. Returns its pid.
pid_t rouser_start(int fd);
void rouser_finish(pid_t rouser);
