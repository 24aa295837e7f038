// One way to end a run, whatever asks for it: a signal, a time limit, a failed write or the tool.
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

// After a stop by signal, a blocked write is interrupted each second, and given up after these.
enum { STOP_PATIENCE_S = 3 };

// Makes SIGINT, SIGTERM and SIGHUP request a stop, and a closed pipe an error from write.
void stop_init(void);
// In a forked child, before exec: gives back the signal handling that the program started with.
void stop_restore_signals(void);
// A word shared with BPF programs, set to 1 at the instant of a request. NULL forgets it.
void stop_share_flag(uint32_t *flag);
void stop_after(uint64_t ns);

// Safe in any thread and in a signal handler.
void stop_request(void);
void stop_request_by(int signal);
bool stop_requested(void);
// The signal that asked for the stop, or 0.
int stop_signal(void);
// Whether the time of stop_after has passed.
bool stop_time_is_up(void);
// Readable from the request on.
int stop_fd(void);
