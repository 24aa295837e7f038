// The subcommands. Each runs until a stop is requested, and returns 0 or a negative errno.
#pragma once

#include "tools/xdp/command.h"
#include "tools/xdp/device.h"
#include "tools/xdp/filter.h"

int run_dump(const struct command *command, const struct device *device,
	     const struct filter *filter);
int run_stats(const struct command *command, const struct device *device,
	      const struct filter *filter);
