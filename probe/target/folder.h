// The programs and libraries below a folder.
#pragma once

#include <stdbool.h>

// Whether a name given to -b means a folder. Without a slash, a command or a library comes first.
bool folder_is_meant(const char *name);

typedef void folder_handler(void *context, int fd, const char *path);

// Calls the handler for each in the order of their names, and says how many entries could not be
// read. It follows a link to a file, but not one to a folder.
int folder_search(const char *folder, folder_handler *handler, void *context);
