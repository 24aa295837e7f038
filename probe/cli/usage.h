// The options of usdtprobe, and its help.
#pragma once

#include "cli/common/options.h"
#include "cli/request.h"

enum {
	OPTION_WAIT = OPTION_LONG_ONLY,
	OPTION_IN_PROCESS,
	OPTION_CGROUP,
	OPTION_ALL,
	OPTION_USER,
	OPTION_IF,
	OPTION_PRINT,
	OPTION_BY,
	OPTION_SUM,
	OPTION_OF,
	OPTION_KEY,
	OPTION_OVER,
	OPTION_SLOWEST,
	OPTION_BREAKDOWN,
	OPTION_DURING,
	OPTION_LATENCY,
	OPTION_STACK,
	OPTION_LINES,
	OPTION_TOP,
	OPTION_SORT,
	OPTION_BARS,
	OPTION_MAX_KEYS,
	OPTION_TIME,
	OPTION_FORMAT,
	OPTION_LISTEN,
	OPTION_EXPIRE,
	OPTION_SIG,
	OPTION_RAW,
	OPTION_STRING_MAX,
	OPTION_FROM,
	OPTION_TO,
	OPTION_FOR,
	OPTION_LAST,
	OPTION_TRIGGER,
	OPTION_FORCE,
	OPTION_END,
};

// Whether these options fit depends on the other options too.
#define REFUSAL_OF_PRINT "--print is for trace and for single spans; a summary takes --by"
#define REFUSAL_OF_TOP "--top is for summaries; -n limits hits"
#define REFUSAL_OF_SORT "--sort is for the rows of a summary: count, hist, latency or top"
#define REFUSAL_OF_BARS "--bars is for the histograms of hist and latency, as text"
#define REFUSAL_OF_INTERVAL "-i is for summaries and --slowest"
#define REFUSAL_OF_EXPIRE "--expire is for the series of --listen"
#define REFUSAL_OF_TIME "--time is for hits, single spans and the summaries of -i, as text or JSON"

// With the options of every command.
struct command_line usage_of_program(void);
_Noreturn void usage_show_command(enum command command);
// As it is typed, such as "-p" or "--format". It is valid until the next call.
const char *usage_option_name(int id);
// Exits if an option was given that the command refuses.
void usage_check_options(enum command command, const bool is_given[OPTION_END]);
