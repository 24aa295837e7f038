#include "elf/debuginfod.h"

#include "common/clock.h"
#include "common/memory.h"
#include "common/stop.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

// With libcurl behind it, the library takes longer to load than usdtprobe takes to start. So it is
// loaded only when there is a server to ask.
static struct {
	void *(*begin)(void);
	void (*set_progressfn)(void *client, int (*progress)(void *client, long done, long total));
	int (*find_debuginfo)(void *client, const unsigned char *build_id, int size, char **path);
	void (*end)(void *client);
} library;

static _Thread_local uint64_t explain_at_ns;
// The last stacks get their names after the run has stopped.
static _Thread_local bool was_stopping;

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

// Returns whether to give up.
static int watch_progress(void *client, long done, long total)
{
	(void)client;
	(void)done;
	(void)total;
	if (clock_now_ns() > explain_at_ns) {
		DIAG_ORIGIN(NULL);

		// A caller that captures its errors must not hold this back.
		diag_restore(&(struct diag_scope){ 0 });
		diag_note("waiting for debuginfod; unset DEBUGINFOD_URLS to do without it");
		explain_at_ns = UINT64_MAX;
	}
	return stop_requested() && !was_stopping;
}

char *debuginfod_fetch(const void *build_id, size_t size, char **complaint)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	const char *urls = getenv("DEBUGINFOD_URLS");
	bool may_complain = complaint && !*complaint;
	char *path = NULL;
	void *client;

	if (!urls || !urls[strspn(urls, " ")])
		return NULL;
	pthread_once(&once, load_library);
	if (!library.begin || !(client = library.begin())) {
		if (may_complain)
			*complaint = xstrdup(
				"DEBUGINFOD_URLS needs libdebuginfod1, and a usdtprobe that is not static");
		return NULL;
	}
	explain_at_ns = clock_now_ns() + 2 * NS_PER_S;
	was_stopping = stop_requested();
	library.set_progressfn(client, watch_progress);

	int fd = library.find_debuginfo(client, build_id, (int)size, &path);
	library.end(client);
	if (fd >= 0) {
		close(fd);
		return path;
	}
	if (may_complain && fd != -ENOENT)
		*complaint = xasprintf("debuginfod gives no debug file: %s; check DEBUGINFOD_URLS",
				       strerror(-fd));
	return NULL;
}
