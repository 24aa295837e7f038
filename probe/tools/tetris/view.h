// Draws frames with ncurses, which sends the terminal only what has changed.
#pragma once

#include "bpf/tools/tetris/tetris.h"

#include <stdbool.h>

// Call once the terminal is open.
void view_init(void);
bool view_fits(void);
void view_draw(const struct tetris_frame *frame);
