// To raise an aliased semaphore, the kernel needs a breakpoint to put in the alias, once that is
// read-only. Each semaphore needs a place of its own, which the program never reads.
#pragma once

#include "elf/image.h"

// Sets anchor_offset in the sites whose semaphore_is_aliased.
void anchors_place(const struct image *image, struct usdt_site *sites, size_t count);
