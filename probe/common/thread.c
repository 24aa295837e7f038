#include "common/thread.h"

#include "common/diag.h"

#include <signal.h>
#include <string.h>

int thread_start_without_signals(pthread_t *thread, void *(*function)(void *), void *argument)
{
	pthread_attr_t attributes;
	sigset_t all;
	int cause;

	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setsigmask_np(&attributes, &all);
	cause = pthread_create(thread, &attributes, function, argument);
	pthread_attr_destroy(&attributes);
	return cause ? diag_error(cause, "cannot start a thread: %s", strerror(cause)) : 0;
}
