// The options of usdtprobe, and its help.
#pragma once

#include "common/options.h"

enum {
	OPTION_WAIT = OPTION_LONG_ONLY,
	OPTION_CGROUP,
	OPTION_USER,
	OPTION_IF,
	OPTION_PRINT,
	OPTION_BY,
	OPTION_SUM,
	OPTION_OF,
	OPTION_KEY,
	OPTION_OVER,
	OPTION_SLOWEST,
	OPTION_STACK,
	OPTION_TOP,
	OPTION_MAX_KEYS,
	OPTION_FORMAT,
	OPTION_SIG,
	OPTION_RAW,
	OPTION_STRING_MAX,
	OPTION_END,
};

extern const struct command_line usdtprobe_usage;
