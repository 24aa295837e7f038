// Debug files from the servers in DEBUGINFOD_URLS.
#pragma once

#include <stddef.h>

// Returns the path of the file in the client's cache, to free, or NULL. `complaint` is as for
// debug_file_search. It does nothing unless DEBUGINFOD_URLS is set.
char *debuginfod_fetch(const void *build_id, size_t size, char **complaint);
