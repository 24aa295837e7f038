#include "output/exporter.h"

#include "common/clock.h"
#include "common/prometheus.h"
#include "common/thread.h"
#include "output/http.h"
#include "output/metric_names.h"
#include "output/retention.h"
#include "output/summary_prometheus.h"

#include <event2/event.h>
#include <sys/eventfd.h>

// Harvests go on without scrapes, so that the kernel's table never fills up.
#define HARVEST_PERIOD_NS (5 * NS_PER_S)
// How long a scrape waits for the reader, which a stalled output can hold up for good.
#define READER_PATIENCE_NS (2 * NS_PER_S)
// After each page we rest for this long, or for REST_FACTOR times as long as the page took.
#define REST_NS (50 * NS_PER_MS)
enum { REST_FACTOR = 4 };

enum scrape_state {
	SCRAPE_NONE,
	SCRAPE_RESTING,	   // until the timer, when we ask for a harvest
	SCRAPE_HARVESTING, // until the harvest, or the timer
};

struct exporter {
	const struct gaps *gaps;
	uint64_t expire_ns;
	listener_list listeners;
	int ask_fd, done_fd; // eventfds: to the reader, and back
	pthread_t thread;
	bool has_thread;
	_Atomic bool is_closing;

	uint64_t due_ns; // the reader's own

	pthread_mutex_t lock; // over the series
	struct series_set *sets;
	size_t set_count;
	_Atomic uint64_t harvested_ns; // the series have each hit from before this time

	// The server's own.
	struct event_base *base;
	struct event *timer, *done;
	struct http *http;
	enum scrape_state state;
	uint64_t asked_ns, rested_ns;
	bool is_reader_stalled;
};

static void write_page(struct exporter *exporter, struct sink *page)
{
	pthread_mutex_lock(&exporter->lock);
	prometheus_write_series(page, exporter->sets, exporter->set_count, exporter->gaps);
	prometheus_family(page, METRIC_EXPIRED_HITS, "counter",
			  "Hits that were counted in series that have expired.");
	for (size_t i = 0; i < exporter->set_count; i++) {
		struct series_set *set = &exporter->sets[i];

		prometheus_sample(page, METRIC_EXPIRED_HITS, set->own_label, set->expired_hits);
		retention_mark_scraped(set);
	}
	prometheus_family(page, METRIC_SNAPSHOT_AGE, "gauge",
			  "How long ago these totals were read.");
	prometheus_write_seconds(page, METRIC_SNAPSHOT_AGE, "",
				 clock_now_ns() - exporter->harvested_ns);
	pthread_mutex_unlock(&exporter->lock);
}

static void enter_state(struct exporter *exporter, enum scrape_state state, uint64_t until_ns)
{
	int ms = clock_ms_until(until_ns);

	exporter->state = state;
	evtimer_del(exporter->timer);
	if (until_ns != NEVER)
		evtimer_add(exporter->timer, &((struct timeval){ ms / 1000, ms % 1000 * 1000 }));
}

static void take_scrape(void *context)
{
	struct exporter *exporter = context;

	if (exporter->state == SCRAPE_NONE)
		enter_state(exporter, SCRAPE_RESTING, exporter->rested_ns);
}

// Answers the scrapes that had come by this time.
static void answer(struct exporter *exporter, uint64_t time_ns)
{
	uint64_t began_ns = exporter->is_reader_stalled ? clock_now_ns() : exporter->harvested_ns;
	uint64_t now_ns;
	struct sink page;

	sink_open_memory(&page);
	write_page(exporter, &page);
	now_ns = clock_now_ns();
	exporter->rested_ns = now_ns + MAX(REST_NS, REST_FACTOR * (now_ns - began_ns));
	enter_state(exporter, SCRAPE_NONE, NEVER);
	if (http_answer(exporter->http, &page, time_ns))
		take_scrape(exporter);
}

static void on_timer(evutil_socket_t fd, short events, void *context)
{
	struct exporter *exporter = context;

	(void)fd;
	(void)events;
	exporter->is_reader_stalled |= exporter->state == SCRAPE_HARVESTING;
	if (exporter->is_reader_stalled) {
		answer(exporter, NEVER);
		return;
	}
	exporter->asked_ns = clock_now_ns();
	eventfd_write(exporter->ask_fd, 1);
	enter_state(exporter, SCRAPE_HARVESTING, exporter->asked_ns + READER_PATIENCE_NS);
}

static void on_done(evutil_socket_t fd, short events, void *context)
{
	struct exporter *exporter = context;
	eventfd_t ignored;

	(void)events;
	eventfd_read(fd, &ignored);
	exporter->is_reader_stalled = false;
	if (exporter->is_closing)
		event_base_loopbreak(exporter->base);
	else if (exporter->state == SCRAPE_HARVESTING &&
		 exporter->harvested_ns >= exporter->asked_ns)
		answer(exporter, exporter->harvested_ns);
}

static void *serve(void *exporter)
{
	event_base_dispatch(((struct exporter *)exporter)->base);
	return NULL;
}

// libevent warns of what clients do wrong, which must not fill the log.
static void log_errors(int severity, const char *message)
{
	if (severity >= EVENT_LOG_ERR)
		diag_note("libevent: %s", message);
}

static void *allocate(size_t size)
{
	return xreallocarray(NULL, size, 1);
}

static void *reallocate(void *memory, size_t size)
{
	return xreallocarray(memory, size, 1);
}

static int start_server(struct exporter *exporter)
{
	int error;

	// With these, a call of libevent that only allocates cannot fail.
	event_set_mem_functions(allocate, reallocate, free);
	event_set_log_callback(log_errors);
	if ((exporter->ask_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0 ||
	    (exporter->done_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0 ||
	    !(exporter->base = event_base_new()))
		return diag_errno("cannot wait for scrapes: %m; raise 'ulimit -Hn'");
	exporter->timer = evtimer_new(exporter->base, on_timer, exporter);
	exporter->done = event_new(exporter->base, exporter->done_fd, EV_READ | EV_PERSIST, on_done,
				   exporter);
	event_add(exporter->done, NULL);
	exporter->http = http_open(exporter->base, &exporter->listeners, take_scrape, exporter);
	error = thread_start_without_signals(&exporter->thread, serve, exporter);
	exporter->has_thread = !error;
	return error;
}

int exporter_open(struct exporter **result, const question_list *questions,
		  const struct output_options *options, const struct gaps *gaps)
{
	struct exporter *exporter = *result = xcalloc(1, sizeof *exporter);

	*exporter = (struct exporter){ .gaps = gaps,
				       .expire_ns = options->expire_ns,
				       .ask_fd = -1,
				       .done_fd = -1,
				       .due_ns = clock_now_ns() + HARVEST_PERIOD_NS,
				       .lock = PTHREAD_MUTEX_INITIALIZER,
				       .sets = xcalloc(questions->count, sizeof *exporter->sets),
				       .set_count = questions->count,
				       .harvested_ns = clock_now_ns() };
	for (size_t i = 0; i < questions->count; i++)
		series_set_init(&exporter->sets[i], &questions->items[i]);
	return listeners_open(&exporter->listeners, options->listen) ?: start_server(exporter);
}

void exporter_start(struct exporter *exporter, const struct schema *schemas, size_t schema_count)
{
	pthread_mutex_lock(&exporter->lock);
	for (size_t i = 0; i < schema_count; i++)
		retention_add_probe(&exporter->sets[schemas[i].question], &schemas[i]);
	pthread_mutex_unlock(&exporter->lock);
	vec_each(listener, &exporter->listeners)
		diag_note("serving http://%s/metrics", listener->address);
}

void exporter_close(struct exporter *exporter)
{
	if (!exporter)
		return;
	exporter->is_closing = true;
	if (exporter->has_thread) {
		eventfd_write(exporter->done_fd, 1);
		pthread_join(exporter->thread, NULL);
	}
	if (exporter->base) {
		http_close(exporter->http);
		event_free(exporter->timer);
		event_free(exporter->done);
		event_base_free(exporter->base);
	}
	listeners_close(&exporter->listeners);
	close_pointee(&exporter->ask_fd);
	close_pointee(&exporter->done_fd);
	for (size_t i = 0; i < exporter->set_count; i++)
		series_set_free(&exporter->sets[i]);
	free(exporter->sets);
	free(exporter);
}

int exporter_fd(const struct exporter *exporter)
{
	return exporter->ask_fd;
}

uint64_t exporter_due_ns(struct exporter *exporter)
{
	eventfd_t ignored;

	if (eventfd_read(exporter->ask_fd, &ignored) == 0)
		exporter->due_ns = 0;
	return exporter->due_ns;
}

bool exporter_start_update(struct exporter *exporter)
{
	exporter->due_ns = clock_now_ns() + HARVEST_PERIOD_NS;
	if (pthread_mutex_trylock(&exporter->lock) == 0)
		return true;
	eventfd_write(exporter->done_fd, 1); // shows that the reader is not stalled
	return false;
}

void exporter_finish_update(struct exporter *exporter, const struct views *views)
{
	for (size_t i = 0; i < views->count; i++) {
		exporter->sets[i].lost = totals_lost(&views->items[i].totals);
		retention_update(&exporter->sets[i], &views->items[i], views->time_ns,
				 exporter->expire_ns);
	}
	exporter->harvested_ns = views->time_ns;
	pthread_mutex_unlock(&exporter->lock);
	eventfd_write(exporter->done_fd, 1);
}
