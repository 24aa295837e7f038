#include "cli/usage.h"

#include <stddef.h>

static const struct option_spec options[] = {
	{ 0, NULL, NULL, "TARGET" },
	{ 'p', "pid", "PID,...", "these processes: all threads, every mapped file" },
	{ 'F', "follow", NULL, "with -p: also their descendants, present and future" },
	{ OPTION_WAIT, "wait", NULL, "a probe that is not loaded yet is no error" },
	{ 'b', "binary", "FILE", "all who use a path, command or library; or narrows -p to it" },
	{ OPTION_CGROUP, "cgroup", "DIR", "the processes of a cgroup v2 subtree" },
	{ OPTION_USER, "user", "NAME", "run the COMMAND after -- as this user" },
	{ 0, NULL, NULL, "Questions" },
	{ OPTION_IF, "if", "E", "keep only hits where E is true; filters in the kernel" },
	{ OPTION_PRINT, "print", "E,...", "show these values, not the arguments" },
	{ OPTION_BY, "by", "E,...", "a row for each distinct key" },
	{ OPTION_SUM, "sum", "E", "count, top: also add up E" },
	{ OPTION_OF, "of", "E", "hist: the value" },
	{ OPTION_KEY, "key", "E", "latency: pair by E, across threads" },
	{ OPTION_OVER, "over", "TIME", "latency: show each span at least this long" },
	{ OPTION_SLOWEST, "slowest", "N", "latency: show the N slowest spans" },
	{ OPTION_STACK, "stack", NULL, "the user stack, on hits or as part of the key" },
	{ 0, NULL, NULL, "Output" },
	{ 'n', "limit", "N", "stop after N hits or spans" },
	{ 'd', "duration", "TIME", "stop after a time such as 500ms, 10s or 2m" },
	{ 'i', "interval", "TIME", "print a summary at intervals" },
	{ OPTION_TOP, "top", "N", "keep the N largest rows" },
	{ OPTION_FORMAT, "format", "F", "text, json, trace (Perfetto), folded or prometheus" },
	{ 'o', "output", "FILE", "write there, not to stdout" },
	{ OPTION_SIG, "sig", "FILE.d", "names and types from a DTrace provider file" },
	{ OPTION_RAW, "raw", NULL, "numbers only: no guessing, no built-in signatures" },
	{ OPTION_STRING_MAX, "string-max", "N", "read up to N bytes of a string (4096)" },
	{ OPTION_MAX_KEYS, "max-keys", "N", "room for N keys or open spans (131072)" },
	{ 0 },
};

const struct command_line usdtprobe_usage = {
	.name = "usdtprobe",
	.synopsis =
		"Usage: usdtprobe [trace] TARGET [--print E,...] PROBE...     each hit\n"
		"       usdtprobe list    TARGET [PROBE...]                   what is there; no root\n"
		"       usdtprobe count   TARGET [--by E,...] [--sum E] PROBE...\n"
		"       usdtprobe hist    TARGET --of E [--by E,...] PROBE...\n"
		"       usdtprobe latency TARGET [--key E] [--by E,...] [--over TIME | --slowest N] START END\n"
		"       usdtprobe top     TARGET [--by E,...] PROBE...        live, full screen\n"
		"       usdtprobe doctor  [TARGET]                            can I trace here?\n"
		"\n"
		"PROBE is [provider:]name[(signature)], with globs, or tracepoint:GROUP:NAME.\n"
		"E is a C expression over arguments (by name or argN), pid, tid, uid, comm, cpu and probe,\n"
		"with str(p), str(p, length), buf(p, length), s ~ \"glob*\" and *(u32 *)(arg0 + 8).\n"
		"A TARGET can also come last, as -- COMMAND ARG...: launched, with its descendants.\n",
	.options = options,
	.examples =
		"  usdtprobe list -b python3\n"
		"  sudo usdtprobe -p 1627 test-probe\n"
		"  sudo usdtprobe -p 1627 --if 'n > 10' 'test-probe(unsigned n, char *text)'\n"
		"  sudo usdtprobe count --by funcname --top 10 function-entry -- python3 app.py\n"
		"  sudo usdtprobe latency -F -p POSTMASTER --slowest 5 query-start query-done\n"
		"  sudo usdtprobe count -b stdc++ --stack --format folded throw\n",
};
