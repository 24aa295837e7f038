// Whether a site can be armed on this kernel, and where its breakpoint goes.
#pragma once

#include "common/uprobe.h"
#include "elf/usdt.h"

struct marker_choice {
	const char *obstacle; // why it cannot, with what to do; or NULL
	unsigned skipped;     // bytes from the site to the breakpoint
};

struct marker_choice marker_choose(const struct usdt_file *file, const struct usdt_site *site,
				   enum uprobe_optimisation optimisation);
