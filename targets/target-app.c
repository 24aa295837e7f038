// Starts operations at a steady rate, and ends each in a thread of its own after a random time.
#include "cli/common/options.h"
#include "common/clock.h"
#include "common/memory.h"
#include "operations.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>

enum { OPTION_MIN = OPTION_LONG_ONLY, OPTION_MAX, WORKER_STACK = 256 * 1024 };

static const struct command_line command_line = {
	.synopsis =
		"usage: target-app [OPTION...]\n\n"
		"Fires operation_start(id, input) and operation_end(id, output) in liboperations.\n"
		"Of ten inputs, four are apple, three banana, two cherry and one damson.\n\n",
	.options =
		(const struct option_spec[]){
			{ 'r', "rate", "N", "operations a second (10)" },
			{ OPTION_MIN, "min", "DURATION", "the least latency (10ms)" },
			{ OPTION_MAX, "max", "DURATION", "the greatest latency (50ms)" },
			{ 'n', "count", "N", "exit after N operations" },
			{ 'w', "wait", NULL, "wait for a line on stdin first" },
			{ 0 },
		},
	.examples = "  target-app --rate 100 --min 2ms --max 8ms &\n"
		    "  sudo usdtprobe latency -p $! --key arg0 operation_start operation_end\n",
};

struct settings {
	uint64_t rate, min_ns, max_ns, count;
	bool wait;
};

struct operation {
	uint64_t id, end_ns;
};

static _Atomic uint64_t finished;

static void take_option(void *context, int id, const char *value)
{
	struct settings *settings = context;

	if (id == 'r')
		settings->rate = options_number("--rate", value, 1, 100000);
	else if (id == OPTION_MIN)
		settings->min_ns = options_duration_ns("--min", value, 0);
	else if (id == OPTION_MAX)
		settings->max_ns = options_duration_ns("--max", value, 0);
	else if (id == 'n')
		settings->count = options_number("--count", value, 1, UINT64_MAX);
	else if (id == 'w')
		settings->wait = true;
	else
		options_refuse("unexpected '%s'", value);
}

static void sleep_until(uint64_t ns)
{
	struct timespec until = clock_timespec(ns);

	while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR)
		continue;
}

static void *finish(void *argument)
{
	struct operation *operation = argument;
	char output[32];

	snprintf(output, sizeof output, "result %" PRIu64, operation->id);
	sleep_until(operation->end_ns);
	operation_end(operation->id, output);
	free(operation);
	finished++;
	return NULL;
}

static void begin(const struct settings *settings, uint64_t index, const pthread_attr_t *worker)
{
	static const char *const inputs[] = { "apple",	"banana", "cherry", "apple",  "banana",
					      "damson", "apple",  "banana", "cherry", "apple" };
	struct operation *operation = xcalloc(1, sizeof *operation);
	double extra_ns = drand48() * (double)(settings->max_ns - settings->min_ns);
	pthread_t thread;

	operation->id = operation_start(inputs[index % LENGTH(inputs)]);
	operation->end_ns = clock_now_ns() + settings->min_ns + (uint64_t)extra_ns;
	errno = pthread_create(&thread, worker, finish, operation);
	if (errno) {
		diag_note("cannot start a thread: %m; lower --rate or --max");
		exit(EXIT_FAILURE);
	}
}

int main(int argc, char **argv)
{
	struct settings settings = { 10, 10 * NS_PER_MS, 50 * NS_PER_MS, UINT64_MAX, false };
	pthread_attr_t worker;
	uint64_t start_ns;

	options_parse(&command_line, argc, argv, take_option, &settings);
	if (settings.min_ns > settings.max_ns)
		options_refuse("--min is above --max; give both");
	printf("pid = %d\n", getpid());
	fflush(stdout);
	if (settings.wait)
		getchar();

	pthread_attr_init(&worker);
	pthread_attr_setdetachstate(&worker, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&worker, WORKER_STACK);
	start_ns = clock_now_ns();
	for (uint64_t i = 0; i < settings.count; i++) {
		sleep_until(start_ns + i * (NS_PER_S / settings.rate));
		begin(&settings, i, &worker);
	}
	while (finished < settings.count)
		sleep_until(clock_now_ns() + NS_PER_MS);
	return 0;
}
