#include "cli/usage.h"

#include <stdio.h>

// Sets of commands.
enum {
	TRACE = 1 << COMMAND_TRACE,
	LIST = 1 << COMMAND_LIST,
	COUNT = 1 << COMMAND_COUNT,
	HIST = 1 << COMMAND_HIST,
	LATENCY = 1 << COMMAND_LATENCY,
	FLOW = 1 << COMMAND_FLOW,
	TOP = 1 << COMMAND_TOP,
	DOCTOR = 1 << COMMAND_DOCTOR,
	RUN = 1 << COMMAND_RUN,
	RECORD = 1 << COMMAND_RECORD,
	REPORT = 1 << COMMAND_REPORT,
	SUMMARIES = COUNT | HIST | LATENCY | TOP,
	QUESTIONS = TRACE | FLOW | SUMMARIES,
	TRACING = QUESTIONS | RUN | RECORD,
	READERS = QUESTIONS | RUN | LIST | REPORT,
	SERVERS = COUNT | HIST | LATENCY | RUN,
	EVERY = TRACING | LIST | DOCTOR,
};

// clang-format off
static const struct {
	struct option_spec spec;
	unsigned commands;
	const char *refusal; // what the other commands say to it; with NULL, they accept it
} options[] = {
	{ { 0, NULL, NULL, "TARGET" }, EVERY | REPORT, NULL },
	{ { 'p', "pid", "PID|NAME,...", "these processes: all threads, every mapped file" }, EVERY, NULL },
	{ { 'F', "follow", NULL, "with -p: also their descendants, present and future" }, EVERY, NULL },
	{ { OPTION_WAIT, "wait", NULL, "a probe that is not loaded yet is no error" }, TRACING, NULL },
	{ { OPTION_IN_PROCESS, "in-process", NULL, "patch the sites, so that a hit needs no trap" }, TRACING, NULL },
	{ { 'b', "binary", "FILE", "a path, command or library; with -p, only that file" }, EVERY, NULL },
	{ { OPTION_CGROUP, "cgroup", "DIR", "the processes of a cgroup v2 subtree" }, EVERY, NULL },
	{ { OPTION_ALL, "all", NULL, "show which running processes have probes" }, LIST,
	  "--all is for list; -b FILE traces every process that uses a file" },
	{ { OPTION_USER, "user", "NAME", "run the COMMAND after -- as this user" }, TRACING, NULL },
	{ { 'r', "read", "FILE", "a recording; needs no root; several merge by wall clock" }, READERS,
	  "-r is for list and for the commands that ask questions" },
	{ { OPTION_FROM, "from", "TIME", "with -r: start at 10s, at -10s from the end, or at 16:10:05" }, READERS,
	  "--from is for reading a recording with -r" },
	{ { OPTION_TO, "to", "TIME", "with -r: stop there" }, READERS, "--to is for reading a recording with -r" },

	{ { 0, NULL, NULL, "Questions" }, QUESTIONS | RECORD, NULL },
	{ { OPTION_IF, "if", "E", "keep only hits where E is true; filters in the kernel" }, QUESTIONS | RECORD,
	  "--if is for commands that trace" },
	{ { OPTION_PRINT, "print", "E,...", "show these values, not the arguments" }, TRACE | LATENCY | FLOW | RECORD,
	  REFUSAL_OF_PRINT },
	{ { OPTION_BY, "by", "E,...", "a row for each distinct key" }, SUMMARIES,
	  "--by is for count, hist, latency and top; trace takes --print" },
	{ { OPTION_SUM, "sum", "E,...", "add up each E beside the count" }, COUNT | TOP,
	  "--sum is for count and top" },
	{ { OPTION_OF, "of", "E", "the value to draw a histogram of" }, HIST | TOP,
	  "--of is for hist and top" },
	{ { OPTION_KEY, "key", "E", "pair START and END by E, across threads" }, LATENCY,
	  "--key is for latency" },
	{ { OPTION_OVER, "over", "TIME", "show each span or tree at least this long" }, LATENCY | FLOW | RECORD,
	  "--over is for latency and flow" },
	{ { OPTION_SLOWEST, "slowest", "N", "show the N slowest spans" }, LATENCY,
	  "--slowest is for latency" },
	{ { OPTION_BREAKDOWN, "breakdown", "PART,...", "the time in each of these inner spans, or cpu" }, LATENCY | FLOW | TOP | RECORD,
	  "--breakdown is for latency, flow and top" },
	{ { OPTION_DURING, "during", "SPAN", "keep only hits within SPAN, whose arguments are outer.NAME" }, QUESTIONS,
	  "--during is for commands that trace" },
	{ { OPTION_LATENCY, "latency", NULL, "show the times of spans, not the counts of probes" }, TOP,
	  "--latency is for top" },
	{ { OPTION_STACK, "stack", NULL, "the user stack, on hits or as part of the key" }, QUESTIONS | RECORD,
	  "--stack is for commands that trace" },
	{ { OPTION_LINES, "lines", NULL, "like --stack, with the file and line of each frame" }, QUESTIONS | RECORD,
	  "--lines is for commands that trace" },

	{ { 0, NULL, NULL, "Recording" }, RECORD, NULL },
	{ { OPTION_FOR, "for", "QUESTIONS", "the probes that a question file or a built-in set needs" }, RECORD,
	  "--for is for record; run takes its questions as operands" },
	{ { OPTION_LAST, "last", "TIME", "keep only this much, and save it at the end or on SIGUSR1" }, RECORD,
	  "--last is for record; with -r, --from -10s reads the last ten seconds" },
	{ { OPTION_TRIGGER, "trigger", "SPAN", "the span of --over, if that is not the first one named" }, RECORD,
	  "--trigger is for record" },
	{ { OPTION_FORCE, "force", NULL, "replace the file of -o if it exists" }, RECORD, "--force is for record" },

	{ { 0, NULL, NULL, "Output" }, (EVERY | REPORT) & ~DOCTOR, NULL },
	{ { 'n', "limit", "N", "stop after N hits or spans" }, TRACING, NULL },
	{ { 'd', "duration", "TIME", "stop after a time such as 500ms, 10s or 2m" }, TRACING, NULL },
	{ { 'i', "interval", "TIME", "show a summary at intervals" }, SUMMARIES | RUN, REFUSAL_OF_INTERVAL },
	{ { OPTION_TOP, "top", "N", "keep the first N rows" }, SUMMARIES | RUN, REFUSAL_OF_TOP },
	{ { OPTION_SORT, "sort", "COLUMN", "order rows by count, total, self, mean, p99, max or key" },
	  SUMMARIES | RUN, REFUSAL_OF_SORT },
	{ { OPTION_BARS, "bars", NULL, "draw a histogram for each key, not a table" }, HIST | LATENCY | RUN,
	  REFUSAL_OF_BARS },
	{ { OPTION_TIME, "time", "CLOCK", "show times as wall, elapsed or monotonic (the default)" },
	  TRACING & ~(TOP | RECORD), REFUSAL_OF_TIME },
	{ { OPTION_FORMAT, "format", "F", "text, json, trace (Perfetto), folded, svg or prometheus" },
	  EVERY & ~(TOP | DOCTOR | RECORD), NULL },
	{ { 'o', "output", "FILE", "write there, not to stdout" }, (EVERY | REPORT) & ~DOCTOR, NULL },
	{ { OPTION_LISTEN, "listen", "HOST:PORT", "serve Prometheus metrics there, at /metrics" }, SERVERS,
	  "--listen is for run, count, hist and latency" },
	{ { OPTION_EXPIRE, "expire", "TIME", "with --listen: drop a series that is idle this long (1h)" }, SERVERS,
	  REFUSAL_OF_EXPIRE },
	{ { OPTION_SIG, "sig", "FILE.d", "names and types from a DTrace provider file" }, (EVERY | REPORT) & ~DOCTOR, NULL },
	{ { OPTION_RAW, "raw", NULL, "numbers only: no guessing, no built-in signatures" }, EVERY & ~DOCTOR, NULL },
	{ { OPTION_STRING_MAX, "string-max", "N", "read up to N bytes of a string (4096)" }, TRACING, NULL },
	{ { OPTION_MAX_KEYS, "max-keys", "N", "room for N keys or open spans (131072)" }, SUMMARIES | RUN, NULL },
};
// clang-format on

#define ABOUT_PROBES                                                                               \
	"PROBE is [provider:]name[(signature)], with globs; func:NAME[:return][(signature)] for\n" \
	"any function; or tracepoint:GROUP:NAME.\n"
#define ABOUT_SPANS                                                                                   \
	"SPAN is the stem of two probes, as query is of query-start and query-done, with globs;\n"    \
	"START..END; func:NAME; syscall:NAME; or one that a signature file declares, as statement.\n" \
	"In E, end.NAME is an argument of END, duration is in nanoseconds, and span is its name.\n"
#define ABOUT_TRACING                                                                                    \
	ABOUT_PROBES                                                                                     \
	"E is a C expression over arguments (by name or argN), pid, tid, uid, comm, cpu and probe,\n"    \
	"with p->member, a[i], *p, (struct T *)p, str(p), str(p, length), buf(p, length), shape(sql),\n" \
	"s ~ \"glob*\", hex(n), errno(n), syscall(n), sym(p) and sockaddr(p).\n"                         \
	"A TARGET can also come last, as -- COMMAND ARG...: launched, with its descendants.\n"

struct help {
	const char *synopsis, *examples;
	const char *formats; // if it has fewer than all
};

static const struct help overview = {
	.synopsis =
		"Usage: usdtprobe [trace] TARGET [--print E,...] PROBE...     each hit\n"
		"       usdtprobe list    TARGET [PROBE...]                   what is there; no root\n"
		"       usdtprobe count   TARGET [--by E,...] [--sum E] PROBE...\n"
		"       usdtprobe hist    TARGET --of E [--by E,...] PROBE...\n"
		"       usdtprobe latency TARGET [--by E,...] [--breakdown PART,...] SPAN,...\n"
		"       usdtprobe flow    TARGET [--over TIME] SPAN,...       call trees\n"
		"       usdtprobe top     TARGET [--by E,...] PROBE...        live, full screen\n"
		"       usdtprobe run     QUESTIONS TARGET                    many questions at once\n"
		"       usdtprobe record  TARGET -o FILE PROBE|SPAN...        ask later, with -r FILE\n"
		"       usdtprobe report  FILE... -o PAGE.html                a recording as a web page\n"
		"       usdtprobe doctor  [TARGET]                            can I trace here?\n"
		"\n"
		"Each command has its own help, as in 'usdtprobe count --help'.\n" ABOUT_TRACING,
	.examples =
		"  usdtprobe list --all\n"
		"  usdtprobe list -b python3\n"
		"  sudo usdtprobe -p 1627 test-probe\n"
		"  sudo usdtprobe -p 1627 --if 'n > 10' 'test-probe(unsigned n, char *text)'\n"
		"  sudo usdtprobe count --by funcname --top 10 function-entry -- python3 app.py\n"
		"  sudo usdtprobe latency -F -p postgres --slowest 5 query-start query-done\n"
		"  sudo usdtprobe count -b stdc++ --stack --format folded throw\n"
		"  sudo usdtprobe run postgresql -F -p postgres\n",
};

// clang-format off
static const struct help helps[] = {
	[COMMAND_TRACE] = {
		.synopsis =
			"Usage: usdtprobe [trace] TARGET [--print E,...] PROBE...\n\n"
			"Prints each hit of the probes, with its arguments.\n\n" ABOUT_TRACING,
		.examples =
			"  sudo usdtprobe trace -p 1627 test-probe\n"
			"  sudo usdtprobe trace -p 1627 --if 'n > 10' 'test-probe(unsigned n, char *text)'\n"
			"  sudo usdtprobe trace -F -p postgres --time wall query-start\n",
		.formats = "text, json or trace (Perfetto)",
	},
	[COMMAND_LIST] = {
		.synopsis =
			"Usage: usdtprobe list TARGET [PROBE...]\n"
			"       usdtprobe list PATH... [PROBE...]\n"
			"       usdtprobe list --all [PROBE...]\n\n"
			"Shows which probes there are, and their arguments. It needs no root.\n\n"
			"PATH is a file, or a folder to search. -b can be repeated, and takes a folder too.\n"
			ABOUT_PROBES,
		.examples =
			"  usdtprobe list -b python3\n"
			"  usdtprobe list /usr/lib/postgresql 'query-*'\n"
			"  sudo usdtprobe list -p postgres\n"
			"  sudo usdtprobe list --all\n",
		.formats = "text or json",
	},
	[COMMAND_COUNT] = {
		.synopsis =
			"Usage: usdtprobe count TARGET [--by E,...] [--sum E] PROBE...\n\n"
			"Counts hits for each key; without --by, for each probe.\n\n" ABOUT_TRACING,
		.examples =
			"  sudo usdtprobe count -F -p postgres -i 1s 'transaction-*'\n"
			"  sudo usdtprobe count --by funcname --top 10 function-entry -- python3 app.py\n"
			"  sudo usdtprobe count -b stdc++ --stack --format folded throw\n",
		.formats = "text, json, folded, svg (a flame graph) or prometheus",
	},
	[COMMAND_HIST] = {
		.synopsis =
			"Usage: usdtprobe hist TARGET --of E [--by E,...] PROBE...\n\n"
			"Draws a histogram of a value, with its mean and percentiles.\n"
			"With --by, it prints a line for each key.\n\n" ABOUT_TRACING,
		.examples =
			"  sudo usdtprobe hist -p 1627 --of arg0 test-probe\n"
			"  sudo usdtprobe hist -p python3 --of arg0 -d 10s gc-done\n",
		.formats = "text, json, folded, svg (a flame graph) or prometheus",
	},
	[COMMAND_LATENCY] = {
		.synopsis =
			"Usage: usdtprobe latency TARGET [--by E,...] [--breakdown PART,...] SPAN,...\n"
			"       usdtprobe latency TARGET [--key E] [--by E,...] START END\n\n"
			"Measures the time from the start of each span to its end, in the same thread.\n"
			"It sums them up, or shows single spans with --over or --slowest.\n\n" ABOUT_SPANS ABOUT_TRACING,
		.examples =
			"  sudo usdtprobe latency -p python3 gc\n"
			"  sudo usdtprobe latency -F -p postgres --slowest 5 statement\n"
			"  sudo usdtprobe latency -F -p postgres statement --by 'shape(query)' --breakdown lock-wait,cpu\n"
			"  sudo usdtprobe latency -p 1627 'syscall:*' --by 'span,failed=end.ret < 0'\n",
	},
	[COMMAND_FLOW] = {
		.synopsis =
			"Usage: usdtprobe flow TARGET [--over TIME] [--print E,...] SPAN,...\n\n"
			"Prints each thread's spans as indented trees, with their durations.\n"
			"With --over, it prints the whole tree of each outermost span that took so long.\n\n" ABOUT_SPANS ABOUT_TRACING,
		.examples =
			"  sudo usdtprobe flow -p python3 function --print funcname --over 50ms\n"
			"  sudo usdtprobe flow -F -p postgres 'query,query-*,lock-wait' --over 100ms\n"
			"  sudo usdtprobe flow function --print funcname --format svg -o calls.svg -- python3 app.py\n",
		.formats = "text, json, trace (Perfetto), folded or svg (a flame graph)",
	},
	[COMMAND_TOP] = {
		.synopsis =
			"Usage: usdtprobe top TARGET [--by E,...] [--sum E | --of E] PROBE...\n\n"
			"Shows counts and rates live, on the full screen.\n"
			"< and > choose the column to sort by, r reverses the order, / searches, and q quits.\n\n" ABOUT_TRACING,
		.examples =
			"  sudo usdtprobe top -p java 'gc-*'\n"
			"  sudo usdtprobe top -F -p postgres --by query query-start\n",
	},
	[COMMAND_RUN] = {
		.synopsis =
			"Usage: usdtprobe run QUESTIONS... TARGET\n\n"
			"Answers many questions in one run. On a terminal, each has a live panel.\n\n"
			"QUESTIONS is a built-in set (postgresql, python or jvm), or a file with a line for each\n"
			"question: a name, a colon, and a command without its target and output, as in\n"
			"  misses: count buffer-read-done --if '!found' --by relation\n"
			"-n, --top, --sort, --bars, --sig, --raw, --string-max and --max-keys apply to\n"
			"every question.\n",
		.examples =
			"  sudo usdtprobe run postgresql -F -p postgres\n"
			"  sudo usdtprobe run jvm -p java -i 10s --format json -o jvm.json\n"
			"  sudo usdtprobe run postgresql -F -p postgres --listen 127.0.0.1:9464\n"
			"  sudo usdtprobe run app.questions -d 1m -- ./app\n",
	},
	[COMMAND_RECORD] = {
		.synopsis =
			"Usage: usdtprobe record TARGET -o FILE [--print E,...] [--last TIME] PROBE|SPAN...\n\n"
			"Writes each hit to a file, with its arguments and their strings. Any other command then\n"
			"takes -r FILE as its target, without root and on any machine.\n\n"
			"A SPAN brings all of its probes; 'usdtprobe latency --help' says what it is.\n" ABOUT_TRACING,
		.examples =
			"  sudo usdtprobe record -F -p postgres -o pg.rec -d 30s --for postgresql --breakdown cpu\n"
			"  usdtprobe latency -r pg.rec statement --by 'shape(query)' --breakdown lock-wait,cpu\n"
			"  sudo usdtprobe record -p java -o pauses.rec --last 30s --over 200ms safepoint 'gc-*'\n",
	},
	[COMMAND_REPORT] = {
		.synopsis =
			"Usage: usdtprobe report FILE... -o PAGE.html\n\n"
			"Makes one HTML page of a recording: rates, a heat map and a table for each span, the slowest\n"
			"spans, a flame graph and the losses. It needs no root, and the page needs no network.\n",
		.examples =
			"  usdtprobe report pg.rec -o pg.html\n"
			"  usdtprobe report pg.rec --from -10s -o last.html\n",
	},
	[COMMAND_DOCTOR] = {
		.synopsis =
			"Usage: usdtprobe doctor [TARGET] [PROBE...]\n\n"
			"Checks privileges, the kernel and the target, and says what to do about each fault.\n",
		.examples =
			"  sudo usdtprobe doctor\n"
			"  sudo usdtprobe doctor -F -p postgres\n",
	},
};
// clang-format on

// For `record`, some options choose what is kept, and not what is shown.
static const char *help_for_record(const struct option_spec *spec)
{
	// clang-format off
	switch (spec->id) {
	case OPTION_PRINT:	return "also record these values, such as memory that an argument points to";
	case OPTION_OVER:	return "with --last: save whenever a span takes this long";
	case OPTION_BREAKDOWN:	return "record what a breakdown into these spans, or cpu, needs";
	case OPTION_STACK:	return "record the stack of each hit; with --breakdown cpu, of each sleep too";
	case OPTION_STRING_MAX:	return "record up to N bytes of a string (16384)";
	case 'o':		return "the recording, which only its owner can read";
	default:		return spec->help;
	}
	// clang-format on
}

static struct command_line describe(const struct help *help, unsigned commands,
				    struct option_spec *specs)
{
	struct option_spec *next = specs;

	for (size_t i = 0; i < LENGTH(options); i++) {
		if (!(options[i].commands & commands))
			continue;
		*next = options[i].spec;
		if (next->id == OPTION_FORMAT && help->formats)
			next->help = help->formats;
		if (commands == RECORD)
			next->help = help_for_record(next);
		next++;
	}
	return (struct command_line){ .name = "usdtprobe",
				      .synopsis = help->synopsis,
				      .examples = help->examples,
				      .options = specs,
				      .handles_help = true };
}

struct command_line usage_of_program(void)
{
	static struct option_spec specs[LENGTH(options) + 1];

	return describe(&overview, EVERY, specs);
}

void usage_show_command(enum command command)
{
	struct option_spec specs[LENGTH(options) + 1] = { 0 };
	struct command_line line = describe(&helps[command], 1U << command, specs);

	options_show_help(&line);
}

const char *usage_option_name(int id)
{
	static char name[32];

	snprintf(name, sizeof name, "-%c", id);
	for (size_t i = 0; id >= OPTION_LONG_ONLY && i < LENGTH(options); i++)
		if (options[i].spec.id == id)
			snprintf(name, sizeof name, "--%s", options[i].spec.name);
	return name;
}

void usage_check_options(enum command command, const bool is_given[OPTION_END])
{
	for (size_t i = 0; i < LENGTH(options); i++) {
		int id = options[i].spec.id;

		if (!is_given[id] || (options[i].commands & 1U << command))
			continue;
		if (command == COMMAND_REPORT)
			options_refuse(
				"report chooses its own questions, and takes no %s; the other commands can ask yours with -r",
				usage_option_name(id));
		if (!options[i].refusal)
			continue;
		if (command == COMMAND_RUN && (options[i].commands & QUESTIONS))
			options_refuse(
				"%s is about one question; write it on that line of the question file",
				usage_option_name(id));
		options_refuse("%s", options[i].refusal);
	}
}
