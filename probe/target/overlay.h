// The files under an overlay. A process goes on running a lower file after overlayfs has copied
// that up, though its path then leads to the upper one.
#pragma once

#include "common/uprobe.h"

#include <sys/types.h>

bool overlay_has(int fd);
// Opens what each lower layer has for a path, as the thread sees that, from the top layer down.
void overlay_open_lower(pid_t thread, const char *path, fd_list *files);
