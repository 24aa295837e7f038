// The live, full screen: a panel for each question.
#pragma once

#include "output/view.h"

struct screen;

// It says why the terminal will not do.
int screen_open(struct screen **result, const question_list *questions);
// Where the lines of a question that streams are to be written: a heading, and then its hits.
struct sink *screen_lines(struct screen *screen, size_t question);
// Call before a hit is written there. The oldest ones make way.
void screen_make_room(struct screen *screen, size_t question);
// Shows the views, and takes their lists of rows. The rows must stay until the next call.
void screen_show(struct screen *screen, const struct views *views);
// Acts on waiting keys and on a new size. q requests a stop.
void screen_take_input(struct screen *screen);
// Gives the terminal back, and writes the last lines of each stream to `sink`, if that is not NULL.
void screen_close(struct screen *screen, struct sink *sink);
