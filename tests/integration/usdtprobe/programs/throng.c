// usage: throng THREADS HITS. All threads start at once, and each fires throng:tick(i, "text") and
// then throng:tock(i), HITS times.
#include <pthread.h>
#include <stdlib.h>
#include <sys/sdt.h>

static pthread_barrier_t all_are_ready;
static long hits;

static void *work(void *unused)
{
	pthread_barrier_wait(&all_are_ready);
	// Being on the stack, the counter makes every copy of the stack differ.
	for (volatile long i = 0; i < hits; i++) {
		STAP_PROBE2(throng, tick, i, "text");
		STAP_PROBE1(throng, tock, i);
	}
	return unused;
}

int main(int argc, char **argv)
{
	static pthread_t threads[10000];
	int count = argc == 3 ? atoi(argv[1]) : 0;
	pthread_attr_t attributes;

	if (count < 1 || count > 10000)
		return 2;
	hits = atol(argv[2]);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 256 << 10);
	pthread_barrier_init(&all_are_ready, NULL, count);
	for (int i = 0; i < count; i++)
		if (pthread_create(&threads[i], &attributes, work, NULL))
			return 1;
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
