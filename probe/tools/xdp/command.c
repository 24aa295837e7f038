#include "tools/xdp/command.h"

#include "bpf/tools/xdp/layout.h"
#include "cli/common/options.h"
#include "common/clock.h"
#include "common/memory.h"

#include <ctype.h>
#include <linux/bpf.h>
#include <stdio.h>
#include <string.h>

enum { MIB = 1 << 20, HEADERS_SNAPLEN = 256, HEADERS_BUFFER = 16 * MIB, FRAMES_BUFFER = 64 * MIB };
enum {
	OPTION_DEVICE = OPTION_LONG_ONLY,
	OPTION_FORMAT,
	OPTION_MODE,
	OPTION_TRANSPORT,
	OPTION_VERDICT,
	OPTION_AT,
	OPTION_ACTION,
	OPTION_MAP,
	OPTION_PER_CPU,
};

static const struct option_spec options[] = {
	{ 0, NULL, NULL, "For dump" },
	{ 'n', "count", "N", "stop after N packets" },
	{ 's', "snaplen", "BYTES", "capture this much of a packet (256; with -x or -w, all)" },
	{ 'x', "hex", NULL, "add the packet's bytes" },
	{ 'w', "write", "FILE", "write a capture for tcpdump or Wireshark; - is stdout" },
	{ OPTION_VERDICT, "verdict", "V,...", "only these: aborted, drop, pass, tx or redirect" },
	{ OPTION_AT, "at", "POINT", "capture at the XDP program's entry, exit or both" },
	{ OPTION_TRANSPORT, "transport", "T", "ring, or perf: a buffer for each CPU, and no lock" },
	{ 'B', "buffer", "MIB", "kernel buffer space (16; for more than headers, 64)" },
	{ 0, NULL, NULL, "For stats" },
	{ 'i', "interval", "TIME", "report this often (on a terminal, 1s)" },
	{ OPTION_ACTION, "action", "A", "give matching packets pass, drop, tx or aborted" },
	{ OPTION_MAP, "map", "M", "count in a percpu array, or a shared one with atomic adds" },
	{ OPTION_PER_CPU, "per-cpu", NULL, "add each CPU's share" },
	{ 0, NULL, NULL, "For both" },
	{ OPTION_DEVICE, "dev", "IF", "the network device" },
	{ 'd', "duration", "TIME", "stop after a time such as 500ms, 10s or 2m" },
	{ OPTION_FORMAT, "format", "F", "text, json or, for stats, prometheus" },
	{ 'o', "output", "FILE", "write there instead of to stdout" },
	{ OPTION_MODE, "mode", "M", "native or generic XDP (native if the driver allows)" },
	{ 0 },
};

static const struct command_line command_line = {
	.name = "xdpprobe",
	.synopsis =
		"Usage: xdpprobe dump  --dev IF [OPTION...] [FILTER]   a line for each packet\n"
		"       xdpprobe stats --dev IF [OPTION...] [FILTER]   counters for each action\n"
		"\n"
		"Shows what a device receives, from XDP. If the device has an XDP program,\n"
		"shows that program's verdicts. FILTER is tcpdump's language.\n",
	.examples = "  xdpprobe dump --dev eth0 -n 10 tcp port 443\n"
		    "  xdpprobe dump --dev eth0 -w dns.pcap udp port 53\n"
		    "  xdpprobe dump --dev eth0 --verdict drop,tx --at both\n"
		    "  xdpprobe stats --dev eth0 -i 1s --per-cpu\n",
	.options = options,
};

struct parse {
	struct command command;
	VEC(const char *) words;
	uint32_t verdicts;
	const char *option_only_for[2]; // by subcommand
};

static void note_subcommand_of(struct parse *parse, int id)
{
	int section = -1;

	for (const struct option_spec *spec = options; spec->help; spec++) {
		section += !spec->name;
		if (spec->id == id && section >= 0 && section <= SUBCOMMAND_STATS)
			parse->option_only_for[section] = spec->name;
	}
}

#define CHOICE(option, value, ...) \
	options_choice(option, value, (const char *const[]){ __VA_ARGS__, NULL })

// A bit for each xdp_action in the list. XDP_DROP, as the output spells it, is drop too.
static uint32_t parse_verdicts(const char *list)
{
	char *copy = xstrdup(list), *rest = copy;
	uint32_t verdicts = 0;

	for (char *at = copy; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	for (const char *word; (word = strsep(&rest, ","));) {
		word += strncmp(word, "xdp_", 4) == 0 ? 4 : 0;
		verdicts |= 1U << CHOICE("--verdict", word, "aborted", "drop", "pass", "tx",
					 "redirect");
	}
	free(copy);
	return verdicts;
}

static void take_option(void *context, int id, const char *value)
{
	static const uint32_t actions[] = { XDP_PASS, XDP_DROP, XDP_TX, XDP_ABORTED };
	struct parse *parse = context;
	struct command *command = &parse->command;
	uint64_t number;

	note_subcommand_of(parse, id);
	switch (id) {
	case 'n':
		command->limit = options_number("-n", value, 1, INT64_MAX);
		break;
	case 's': // 0 and larger numbers mean "all", as they do for tcpdump
		number = options_number("-s", value, 0, INT32_MAX);
		command->snaplen = number ? MIN(number, XDP_SNAPLEN_MAX) : XDP_SNAPLEN_MAX;
		break;
	case 'x':
		command->hex = true;
		break;
	case 'w':
		command->capture_path = value;
		break;
	case OPTION_VERDICT:
		parse->verdicts |= parse_verdicts(value);
		command->hidden_verdicts = ~parse->verdicts;
		break;
	case OPTION_AT:
		command->points = XDP_AT_ENTRY + CHOICE("--at", value, "entry", "exit", "both");
		break;
	case OPTION_TRANSPORT:
		command->transport = CHOICE("--transport", value, "ring", "perf");
		break;
	case 'B':
		command->buffer_size = options_number("-B", value, 1, 1024) * MIB;
		break;
	case 'i':
		command->interval_ns = options_duration_ns("-i", value, 10 * NS_PER_MS);
		break;
	case OPTION_ACTION:
		command->action =
			actions[CHOICE("--action", value, "pass", "drop", "tx", "aborted")];
		break;
	case OPTION_MAP:
		command->shared_map = CHOICE("--map", value, "percpu", "shared");
		break;
	case OPTION_PER_CPU:
		command->per_cpu = true;
		break;
	case OPTION_DEVICE:
		if (command->device)
			options_refuse("--dev is given twice; run one xdpprobe for each device");
		command->device = value;
		break;
	case 'd':
		command->duration_ns = options_duration_ns("-d", value, NS_PER_MS);
		break;
	case OPTION_FORMAT:
		command->format = CHOICE("--format", value, "text", "json", "prometheus");
		break;
	case 'o':
		command->output = value;
		break;
	case OPTION_MODE:
		command->mode = CHOICE("--mode", value, "native", "generic");
		break;
	default:
		vec_push(&parse->words, value);
	}
}

static char *join_words(const char *const *words, size_t count)
{
	size_t size = 1;
	char *text, *end;

	for (size_t i = 0; i < count; i++)
		size += strlen(words[i]) + 1;
	end = text = xcalloc(size, 1);
	for (size_t i = 0; i < count; i++)
		end = stpcpy(stpcpy(end, i ? " " : ""), words[i]);
	return text;
}

static bool is_stdout(const char *path)
{
	return !path || strcmp(path, "-") == 0;
}

static void complete_dump(struct command *command)
{
	const char *capture = command->capture_path;

	if (command->format == FORMAT_PROMETHEUS)
		options_refuse("--format prometheus is for stats; dump writes text or json");
	if (capture && (command->hex || command->output))
		options_refuse("-w writes a capture instead of lines; leave out -x and -o, or -w");
	if (capture && is_stdout(capture) && command->format == FORMAT_JSON)
		options_refuse("-w - and --format json both need stdout; give -w a file");
	if (capture && is_stdout(capture) && isatty(STDOUT_FILENO))
		options_refuse(
			"-w - would write binary data to the terminal; pipe it, or name a file");
	if (!command->snaplen)
		command->snaplen = capture || command->hex ? XDP_SNAPLEN_MAX : HEADERS_SNAPLEN;
	if (!command->buffer_size)
		command->buffer_size =
			command->snaplen > HEADERS_SNAPLEN ? FRAMES_BUFFER : HEADERS_BUFFER;
}

static void complete_stats(struct command *command)
{
	if (command->per_cpu && command->shared_map)
		options_refuse(
			"--map shared keeps no count for each CPU; leave it out, or --per-cpu");
	if (!command->interval_ns && is_stdout(command->output) && isatty(STDOUT_FILENO))
		command->interval_ns = NS_PER_S;
}

struct command command_parse(int argc, char **argv)
{
	struct parse parse = { .command = { .mode = MODE_ANY,
					    .transport = TRANSPORT_ANY,
					    .action = XDP_PASS,
					    .points = XDP_AT_ENTRY } };
	struct command *command = &parse.command;
	char **rest = options_parse(&command_line, argc, argv, take_option, &parse);
	const char *misplaced;

	for (; rest && *rest; rest++)
		vec_push(&parse.words, *rest);
	if (!parse.words.count)
		options_refuse("say what to do: dump or stats");
	command->subcommand = CHOICE("xdpprobe", parse.words.items[0], "dump", "stats");
	misplaced = parse.option_only_for[!command->subcommand];
	if (misplaced)
		options_refuse("--%s is not an option of %s", misplaced, parse.words.items[0]);
	if (!command->device)
		options_refuse("name the device with --dev; 'ip link' lists them");
	if (command->subcommand == SUBCOMMAND_DUMP)
		complete_dump(command);
	else
		complete_stats(command);
	if (parse.words.count > 1)
		command->filter = join_words(parse.words.items + 1, parse.words.count - 1);
	vec_free(&parse.words);
	return *command;
}
