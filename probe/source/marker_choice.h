// Whether a site can be armed on this kernel, and where its breakpoint goes.
#pragma once

#include "code/code.h"
#include "common/uprobe.h"
#include "elf/usdt.h"

struct marker_choice {
	const char *obstacle; // why it cannot, with what to do; or NULL
	unsigned skipped;     // bytes from the site to the breakpoint
};

// Start with the first two members set. The code is read only if a site needs it.
struct marker_file {
	const struct usdt_file *file;
	enum uprobe_optimisation optimisation;
	struct code code;
	enum { CODE_UNREAD, CODE_READ, CODE_UNREADABLE } code_state;
};

struct marker_choice marker_choose(struct marker_file *markers, const struct usdt_site *site);
// NULL if it cannot be read.
struct code *marker_file_code(struct marker_file *markers);
bool marker_file_has_site(const struct marker_file *markers, uint64_t address);
void marker_file_close(struct marker_file *markers);
