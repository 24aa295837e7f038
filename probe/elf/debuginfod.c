#include "elf/debuginfod.h"

#include "common/clock.h"
#include "common/memory.h"
#include "common/stop.h"
#include "common/thread.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <string.h>

#define EXPLAIN_AFTER_NS (2 * NS_PER_S)
#define NAP_NS (50 * NS_PER_MS)
// The cache answers at once, unless its disk is slow.
#define CACHE_PATIENCE_NS (100 * NS_PER_MS)

struct download {
	void *build_id;
	size_t build_id_size;
	void *client;
	pthread_t thread;
	_Atomic enum download_state {
		DOWNLOAD_IN_CACHE,
		DOWNLOAD_ON_NETWORK,
		DOWNLOAD_FINISHED
	} state;
	atomic_bool is_cancelled;
	char *path;
	int error;
};

// With libcurl behind it, the library takes longer to load than usdtprobe takes to start. So it is
// loaded only when there is a server to ask.
static struct {
	void *(*begin)(void);
	void (*set_progressfn)(void *client, int (*progress)(void *client, long done, long total));
	int (*find_debuginfo)(void *client, const unsigned char *build_id, int size, char **path);
	void (*end)(void *client);
} library;

static VEC(struct download *) downloads;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; // over those, and changes of their states
static pthread_cond_t has_progressed = PTHREAD_COND_INITIALIZER;

static _Thread_local struct download *own_download; // of a download's thread
static _Thread_local const struct download *unfinished;
static _Thread_local bool must_not_wait;

static void load_library(void)
{
	void *handle = dlopen("libdebuginfod.so.1", RTLD_NOW);

	if (!handle)
		return;
	library.begin = dlsym(handle, "debuginfod_begin");
	library.set_progressfn = dlsym(handle, "debuginfod_set_progressfn");
	library.find_debuginfo = dlsym(handle, "debuginfod_find_debuginfo");
	library.end = dlsym(handle, "debuginfod_end");
}

bool debuginfod_is_configured(void)
{
	const char *urls = getenv("DEBUGINFOD_URLS");

	return urls && urls[strspn(urls, " ")];
}

static void set_state(enum download_state state)
{
	pthread_mutex_lock(&lock);
	own_download->state = state;
	pthread_cond_broadcast(&has_progressed);
	pthread_mutex_unlock(&lock);
}

// The library calls this only for a file that is not in its cache. It returns whether to give up.
static int watch_progress(void *client, long done, long total)
{
	(void)client;
	(void)done;
	(void)total;
	if (own_download->state == DOWNLOAD_IN_CACHE)
		set_state(DOWNLOAD_ON_NETWORK);
	return own_download->is_cancelled;
}

static void *run_download(void *context)
{
	struct download *download = own_download = context;
	int fd = library.find_debuginfo(download->client, download->build_id,
					(int)download->build_id_size, &download->path);

	library.end(download->client);
	close_pointee(&fd);
	download->error = MIN(fd, 0);
	set_state(DOWNLOAD_FINISHED);
	return NULL;
}

static void download_free(struct download *download)
{
	free(download->build_id);
	free(download->path);
	free(download);
}

// Each file is asked for once in a run. The caller has the lock.
static struct download *find_or_start(const void *build_id, size_t size)
{
	struct download *download;
	void *client;

	vec_each(known, &downloads)
		if ((*known)->build_id_size == size && !memcmp((*known)->build_id, build_id, size))
			return *known;
	if (!library.begin || !(client = library.begin()))
		return NULL;
	library.set_progressfn(client, watch_progress);
	download = xcalloc(1, sizeof *download);
	download->build_id = xmemdup(build_id, size);
	download->build_id_size = size;
	download->client = client;
	if (!thread_start_without_signals(&download->thread, run_download, download))
		return *vec_push(&downloads, download);
	library.end(client);
	download_free(download);
	return NULL;
}

static void await_progress(uint64_t until_ns)
{
	struct timespec until = clock_timespec(until_ns);

	pthread_cond_clockwait(&has_progressed, &lock, CLOCK_MONOTONIC, &until);
}

static void await_cache(const struct download *download)
{
	uint64_t until_ns = clock_now_ns() + CACHE_PATIENCE_NS;

	while (download->state == DOWNLOAD_IN_CACHE && clock_now_ns() < until_ns)
		await_progress(until_ns);
}

static void explain_wait(void)
{
	DIAG_ORIGIN(NULL);

	// A caller that captures its errors must not hold this back.
	diag_restore(&(struct diag_scope){ 0 });
	diag_note("waiting for debuginfod; unset DEBUGINFOD_URLS to do without it");
}

// The last stacks get their names after the run has stopped, so only a new stop ends the wait.
static void await_end(const struct download *download)
{
	uint64_t explain_at_ns = clock_now_ns() + EXPLAIN_AFTER_NS;
	bool was_stopping = stop_requested();

	while (!download_is_finished(download) && (was_stopping || !stop_requested())) {
		await_progress(clock_now_ns() + NAP_NS);
		if (clock_now_ns() < explain_at_ns)
			continue;
		explain_at_ns = NEVER;
		// stderr may block, and the thread that holds targets needs the lock too.
		pthread_mutex_unlock(&lock);
		explain_wait();
		pthread_mutex_lock(&lock);
	}
}

int debuginfod_fetch(const void *build_id, size_t size, const char **path, char **complaint)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	bool may_complain = complaint && !*complaint;
	struct download *download;

	if (!debuginfod_is_configured())
		return -ENOENT;
	pthread_once(&once, load_library);
	pthread_mutex_lock(&lock);
	if ((download = find_or_start(build_id, size)))
		(must_not_wait ? await_cache : await_end)(download);
	pthread_mutex_unlock(&lock);
	if (!download) {
		if (may_complain)
			*complaint = xstrdup(
				"DEBUGINFOD_URLS needs libdebuginfod1, and a usdtprobe that is not static");
		return -ENOENT;
	}
	if (!download_is_finished(download)) {
		unfinished = must_not_wait ? download : NULL;
		return must_not_wait ? -EINPROGRESS : -ENOENT;
	}
	if (may_complain && download->error && download->error != -ENOENT)
		*complaint = xasprintf("debuginfod gives no debug file: %s; check DEBUGINFOD_URLS",
				       strerror(-download->error));
	*path = download->path;
	return download->error ? -ENOENT : 0;
}

void debuginfod_let_this_thread_wait(bool may_wait)
{
	must_not_wait = !may_wait;
}

bool debuginfod_may_wait(void)
{
	return !must_not_wait;
}

const struct download *debuginfod_take_unfinished(void)
{
	const struct download *download = unfinished;

	unfinished = NULL;
	return download;
}

bool download_is_finished(const struct download *download)
{
	return download->state == DOWNLOAD_FINISHED;
}

void debuginfod_stop(void)
{
	vec_each(download, &downloads)
		(*download)->is_cancelled = true;
	vec_each(download, &downloads) {
		pthread_join((*download)->thread, NULL);
		download_free(*download);
	}
	vec_free(&downloads);
}
