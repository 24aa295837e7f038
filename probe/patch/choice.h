// Chooses where a USDT site is patched. Where the jump from its nop would land on something else,
// or in the way of the heap, stand-ins may do. The uprobes then go there too.
#pragma once

#include "bpf/step.h"
#include "code/stand_ins.h"
#include "patch/point.h"
#include "source/marker_choice.h"

struct chooser;

// `thread` may be 0.
struct chooser *chooser_new(struct marker_file *markers, pid_t thread);
void chooser_free(struct chooser *chooser);
// Returns the nop or its stand-ins, and makes the site's plans fit those.
struct stand_ins chooser_move(struct chooser *chooser, const struct usdt_site *site,
			      struct step *first_plan);
// Describes a point whose address and offset are set, by what the file has there.
void point_read(struct patch_point *point, int fd, const struct markers *neighbours);
