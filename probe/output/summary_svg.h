// A flame graph as a part of an HTML page.
#pragma once

#include "output/view.h"

// An <svg> element of about so many bytes at most, without a script.
void svg_write_element(struct sink *sink, const struct view *view, size_t bytes);
// The text of flame.js, which lets a page zoom and search such elements.
const char *svg_flame_script(void);
