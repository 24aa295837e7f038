#pragma once

#include <pthread.h>

// Starts a thread that takes no signal, so that each goes to a thread that expects it.
int thread_start_without_signals(pthread_t *thread, void *(*function)(void *), void *argument);
