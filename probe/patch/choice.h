// Chooses the instruction that stands for a USDT site. Where the jump from its nop would land on
// something else, a later instruction may do: one that runs exactly when the nop does, with all
// that the plans read still unchanged. The uprobe then goes there too.
#pragma once

#include "bpf/step.h"
#include "patch/point.h"

struct chooser;

// `thread` may be 0.
struct chooser *chooser_new(const struct usdt_file *file, pid_t thread);
void chooser_free(struct chooser *chooser);
// Returns how far behind the nop the instruction is, and makes the site's plans fit that place.
unsigned chooser_move(struct chooser *chooser, const struct usdt_site *site,
		      struct step *first_plan);
// Describes a point whose address and offset are set, by what the file has there.
void point_read(struct patch_point *point, int fd, const struct markers *neighbours);
