#include "output/held_messages.h"

#include <pthread.h>

// Past this many, messages are printed at once, so that none is lost.
enum { HELD_MAX = 10000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static VEC(char *) held;
static diag_printer *printer;
static bool is_holding;

static void hold(const char *message)
{
	pthread_mutex_lock(&lock);
	if (is_holding && held.count < HELD_MAX)
		vec_push(&held, xstrdup(message));
	else
		printer(message);
	pthread_mutex_unlock(&lock);
}

void held_messages_start(void)
{
	pthread_mutex_lock(&lock);
	printer = diag_set_printer(hold);
	is_holding = true;
	pthread_mutex_unlock(&lock);
}

bool held_messages_describe(struct sink *sink)
{
	size_t count;

	pthread_mutex_lock(&lock);
	if ((count = held.count) > 1)
		sink_printf(sink, "(and %zu before) ", count - 1);
	if (count)
		sink_bytes(sink, held.items[count - 1], strcspn(held.items[count - 1], "\n"));
	pthread_mutex_unlock(&lock);
	return count;
}

void held_messages_release(void)
{
	pthread_mutex_lock(&lock);
	if (is_holding)
		diag_set_printer(printer);
	is_holding = false;
	vec_each(message, &held) {
		printer(*message);
		free(*message);
	}
	vec_free(&held);
	pthread_mutex_unlock(&lock);
}
