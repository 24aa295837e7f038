// Says which sites keep their uprobes under --in-process, and why.
#pragma once

#include "engine/catalog.h"
#include "patch/patcher.h"

// Each reason is given once for a file, however many processes have it.
void patch_notes_give(struct binary *binary, pid_t pid, const struct patch_state *states);
