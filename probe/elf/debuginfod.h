// Debug files from the servers in DEBUGINFOD_URLS. Each download has a thread of its own.
#pragma once

#include <stdbool.h>
#include <stddef.h>

bool debuginfod_is_configured(void);

// Sets `path` to the file in the client's cache, which lasts until debuginfod_stop. It returns
// -ENOENT if there is none, or -EINPROGRESS if this thread may not wait. `complaint` is as for
// debug_file_search.
int debuginfod_fetch(const void *build_id, size_t size, const char **path, char **complaint);

// A thread on which a target may be waiting must not wait for the network. It gets only what is in
// the cache, and the download goes on without it.
void debuginfod_let_this_thread_wait(bool may_wait);
bool debuginfod_may_wait(void);
// The download that this thread has last left to go on, or NULL. It is forgotten with that.
const struct download *debuginfod_take_unfinished(void);
bool download_is_finished(const struct download *download);

// Ends all downloads, and frees them.
void debuginfod_stop(void);
