// Chooses where a USDT site is patched. Where the jump from its nop would land on something else,
// or in the way of the heap, stand-ins may do. The uprobes then go there too.
#pragma once

#include "bpf/step.h"
#include "code/stand_ins.h"
#include "patch/point.h"
#include "query/question.h"
#include "source/marker_choice.h"

struct chooser;

// `thread` may be 0.
struct chooser *chooser_new(struct marker_file *markers, const question_list *questions,
			    pid_t thread);
void chooser_free(struct chooser *chooser);
// Finds none if the nop is as good, or if the site will keep its uprobe. That is cheapest on a nop,
// where the kernel needs no single step.
struct stand_ins chooser_find(struct chooser *chooser, const struct usdt_site *site,
			      const struct step *first_plan);
// Once all sites have had their turn: spans keep their uprobes if any of their sites has no room.
bool chooser_may_move(const struct chooser *chooser, const struct step *first_plan);
// Describes a point whose address and offset are set, by what the file has there.
void point_read(struct patch_point *point, int fd, const struct markers *neighbours);
