// Fires one probe back to back in each of several threads, and prints what a hit cost.
#include "cli/common/options.h"
#include "common/clock.h"
#include "common/memory.h"
#include "common/text.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/sdt.h>

enum { THREADS_MAX = 256 };

static const struct command_line command_line = {
	.synopsis = "usage: target-hot [OPTION...] [PROBE]\n\n"
		    "Each thread counts i from 0, and fires one of these:\n"
		    "  tick(i, \"hello\")     the default\n"
		    "  twelve(i ... i + 11)\n"
		    "  text(i, text)        a text of --length bytes\n"
		    "  numbers(i, a, b)     a and b look like addresses, but are not\n"
		    "  key(k, \"key-K\")      k is i modulo --keys\n"
		    "  span                 begin(i, \"hello\"), then end(i)\n\n",
	.options =
		(const struct option_spec[]){
			{ 'n', "count", "N", "hits in each thread (2000000)" },
			{ 't', "threads", "N", "threads (1)" },
			{ 'l', "length", "N", "bytes of text (4000)" },
			{ 'k', "keys", "N", "distinct keys (100000)" },
			{ 'w', "wait", NULL, "wait for a line on stdin first" },
			{ 0 },
		},
	.examples = "  sudo usdtprobe count tick -- target-hot --threads 2\n",
};

static struct {
	long count, threads, length, keys;
	int probe;
	bool wait;
} settings = { .count = 2000000, .threads = 1, .length = 4000, .keys = 100000 };

static void fire_tick(long count)
{
	for (long i = 0; i < count; i++)
		DTRACE_PROBE2(hot, tick, i, "hello");
}

static void fire_twelve(long count)
{
	for (long i = 0; i < count; i++)
		DTRACE_PROBE12(hot, twelve, i, i + 1, i + 2, i + 3, i + 4, i + 5, i + 6, i + 7,
			       i + 8, i + 9, i + 10, i + 11);
}

static void fire_text(long count)
{
	char *text = xcalloc(settings.length + 1, 1);

	for (long i = 0; i < settings.length; i++)
		text[i] = (char)('a' + i % 26);
	for (long i = 0; i < count; i++)
		DTRACE_PROBE2(hot, text, i, text);
	free(text);
}

static void fire_numbers(long count)
{
	for (long i = 0; i < count; i++)
		DTRACE_PROBE3(hot, numbers, i, 0x100000000UL + 4096 * i, 0x7e0000000000UL + 8 * i);
}

static void fire_key(long count)
{
	char name[4 + TEXT_NUMBER_MAX] = "key-";

	for (long i = 0; i < count; i++) {
		long key = i % settings.keys;

		*text_u64(name + 4, key) = '\0';
		// A marker does not tell the compiler that it reads what its arguments point at.
		__asm__ volatile("" : : "r"(name) : "memory");
		DTRACE_PROBE2(hot, key, key, name);
	}
}

static void fire_span(long count)
{
	for (long i = 0; i < count; i++) {
		DTRACE_PROBE2(hot, begin, i, "hello");
		DTRACE_PROBE1(hot, end, i);
	}
}

static const char *const probes[] = { "tick", "twelve", "text", "numbers", "key", "span", NULL };
static void (*const loops[])(long) = { fire_tick,    fire_twelve, fire_text,
				       fire_numbers, fire_key,	  fire_span };

static void *run(void *unused)
{
	loops[settings.probe](settings.count);
	return unused;
}

static void take_option(void *context, int id, const char *value)
{
	(void)context;
	if (id == 'n')
		settings.count = (long)options_number("--count", value, 1, INT64_MAX / THREADS_MAX);
	else if (id == 't')
		settings.threads = (long)options_number("--threads", value, 1, THREADS_MAX);
	else if (id == 'l')
		settings.length = (long)options_number("--length", value, 0, INT32_MAX);
	else if (id == 'k')
		settings.keys = (long)options_number("--keys", value, 1, INT64_MAX);
	else if (id == 'w')
		settings.wait = true;
	else
		settings.probe = options_choice("PROBE", value, probes);
}

int main(int argc, char **argv)
{
	pthread_t threads[THREADS_MAX];
	uint64_t start_ns;
	long started = 0;

	options_parse(&command_line, argc, argv, take_option, NULL);
	setlinebuf(stdout);
	printf("pid = %d\n", getpid());
	if (settings.wait)
		getchar();

	start_ns = clock_now_ns();
	for (; started < settings.threads - 1; started++) {
		errno = pthread_create(&threads[started], NULL, run, NULL);
		if (errno) {
			diag_note("cannot start a thread: %m; lower --threads");
			return EXIT_FAILURE;
		}
	}
	run(NULL);
	while (started)
		pthread_join(threads[--started], NULL);
	printf("%.1f ns a hit, %ld hits\n",
	       (double)(clock_now_ns() - start_ns) / (double)settings.count,
	       settings.count * settings.threads);
	return 0;
}
