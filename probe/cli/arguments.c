#include "cli/arguments.h"

#include "bpf/control.h"
#include "cli/process_names.h"
#include "cli/usage.h"
#include "common/clock.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

enum {
	STRING_DEFAULT = 4096,
	STRING_MOST = 256 * 1024,
	KEYS_DEFAULT = 1 << 17,
	KEYS_MOST = 1 << 24,
	SLOWEST_MOST = 1000000,
};

static const char *const command_names[] = { "trace",	"list", "count",  "hist",
					     "latency", "top",	"doctor", NULL };
static const char *const format_names[] = { "text", "json", "trace", "folded", "prometheus", NULL };
static const char *const time_names[] = { "monotonic", "wall", "elapsed", NULL };

struct parse {
	struct query *query;
	name_list operands; // without the command
	bool has_command, is_given[OPTION_END];
};

static void require(int status, const struct problem *problem)
{
	if (!status)
		return;
	problem_report(problem);
	diag_exit_usage();
}

static void take_operand(struct parse *parse, const char *word)
{
	for (int i = 0; !parse->has_command && !parse->operands.count && command_names[i]; i++) {
		if (strcmp(word, command_names[i]) == 0) {
			parse->query->command = i;
			parse->has_command = true;
			return;
		}
	}
	vec_push(&parse->operands, word);
}

// Beside another target, a word without a slash is a probe, whatever files there are.
static bool is_path_to_list(const char *word, bool has_target)
{
	if (strchr(word, '/'))
		return !strpbrk(word, ":(") || access(word, F_OK) == 0;
	return !has_target && access(word, F_OK) == 0;
}

static void sort_operands(const struct parse *parse)
{
	struct query *query = parse->query;
	struct target *target = &query->target;
	bool has_target = parse->is_given['p'] || target_has_processes(target) ||
			  target->files.count || target->is_all;
	struct problem problem;
	struct pattern pattern;

	vec_each(word, &parse->operands) {
		if (query->command == COMMAND_LIST && is_path_to_list(*word, has_target)) {
			vec_push(&target->files, *word);
			continue;
		}
		if (strchr(*word, '/') && access(*word, F_OK) == 0)
			diag_usage(
				"'%s' is a file, not a probe; write -b %s, or -- %s to launch it",
				*word, *word, *word);
		require(pattern_parse(&pattern, *word, &problem), &problem);
		vec_push(&query->patterns, pattern);
	}
	if (target->files.count > 1 && query->command != COMMAND_LIST)
		diag_usage("-b stands twice; give one, as only list takes several files");
	target->file = target->files.count ? target->files.items[0] : NULL;
}

// Spaces separate pids, for -p "$(pidof name)", but belong to a name such as "Web Content".
static void take_processes_between_commas(struct target *target, char *text)
{
	char *end = text + strlen(text);

	if (!text[strspn(text, "0123456789 ")]) {
		for (const char *word; (word = strsep(&text, " "));)
			if (*word)
				vec_push(&target->pids,
					 (pid_t)options_number("-p", word, 1, INT32_MAX));
		return;
	}
	text += strspn(text, " ");
	while (end[-1] == ' ')
		end--;
	vec_push(&target->names, xstrndup(text, end - text));
}

static void take_processes(struct target *target, const char *list)
{
	char *copy = xstrdup(list), *rest = copy;
	size_t before = target->pids.count + target->names.count;

	// Line breaks too, for -p "$(pgrep name)".
	for (char *part; (part = strsep(&rest, ",\t\r\n"));)
		take_processes_between_commas(target, part);
	free(copy);
	if (target->pids.count + target->names.count == before)
		diag_usage("-p names no process; give a pid or a process's name");
}

static void take_signatures(signature_list *signatures, const char *path)
{
	struct problem problem;
	struct stat status;
	size_t size;
	char *text;

	if (stat(path, &status) == 0 &&
	    (status.st_size > PROVIDER_FILE_SIZE_MAX || S_ISCHR(status.st_mode)))
		diag_usage(
			"%s is too large for a provider file; --sig takes a .d file of up to %d MiB",
			path, PROVIDER_FILE_SIZE_MAX >> 20);
	if (!(text = read_file_at(AT_FDCWD, path, &size))) {
		diag_note("cannot read %s: %m; --sig takes a DTrace provider file", path);
		exit(EXIT_FAILURE);
	}
	require(signature_parse_providers(signatures, path, text, size, &problem), &problem);
	free(text);
}

static void take_expression(struct expression *expression, const char *option, const char *text)
{
	struct problem problem;

	if (expression->root)
		diag_usage("%s stands twice; write one expression, with && if need be", option);
	require(expression_parse(expression, option, text, &problem), &problem);
}

static void take_fields(expression_list *fields, const char *option, const char *text)
{
	struct problem problem;

	require(expression_parse_list(fields, option, text, &problem), &problem);
	if (fields->count > FIELDS_MAX)
		diag_usage("%s takes up to %d values; name fewer", option, FIELDS_MAX);
}

static void take_once(const char **place, const char *option, const char *value)
{
	if (*place)
		diag_usage("%s stands twice; give one", option);
	*place = value;
}

static void take_option(void *context, int id, const char *value)
{
	struct parse *parse = context;
	struct query *query = parse->query;

	parse->is_given[id] = true;
	// clang-format off
	switch (id) {
	case OPTION_OPERAND:	take_operand(parse, value); break;
	case 'p':		take_processes(&query->target, value); break;
	case 'F':		query->target.follows = true; break;
	case OPTION_WAIT:	query->target.waits = true; break;
	case 'b':		vec_push(&query->target.files, value); break;
	case OPTION_ALL:	query->target.is_all = true; break;
	case OPTION_CGROUP:	take_once(&query->target.cgroup, "--cgroup", value); break;
	case OPTION_USER:	query->target.user = value; break;
	case OPTION_IF:		take_expression(&query->filter, "--if", value); break;
	case OPTION_PRINT:	take_fields(&query->fields, "--print", value); break;
	case OPTION_BY:		take_fields(&query->fields, "--by", value); break;
	case OPTION_SUM:	take_expression(&query->value, "--sum", value); break;
	case OPTION_OF:		take_expression(&query->value, "--of", value); break;
	case OPTION_KEY:	take_expression(&query->pair_key, "--key", value); break;
	case OPTION_OVER:	query->over_ns = options_duration_ns("--over", value, 0); break;
	case OPTION_SLOWEST:	query->slowest = options_number("--slowest", value, 1, SLOWEST_MOST); break;
	case OPTION_STACK:	query->has_stack = true; break;
	case 'n':		query->limit = options_number("-n", value, 1, INT64_MAX); break;
	case 'd':		query->duration_ns = options_duration_ns("-d", value, NS_PER_MS); break;
	case 'i':		query->interval_ns = options_duration_ns("-i", value, 10 * NS_PER_MS); break;
	case OPTION_TOP:	query->top = options_number("--top", value, 1, INT64_MAX); break;
	case OPTION_FORMAT:	query->format = options_choice("--format", value, format_names); break;
	case OPTION_TIME:	query->time_style = options_choice("--time", value, time_names); break;
	case 'o':		query->output = value; break;
	case OPTION_SIG:	take_signatures(&query->signatures, value); break;
	case OPTION_RAW:	query->is_raw = true; break;
	case OPTION_STRING_MAX:	query->string_max = options_number("--string-max", value, COMM_SIZE, STRING_MOST); break;
	case OPTION_MAX_KEYS:	query->keys_max = options_number("--max-keys", value, 1, KEYS_MOST); break;
	default:		break;
	}
	// clang-format on
}

static void check_target(const struct query *query)
{
	const struct target *target = &query->target;
	bool needs_one = query->command != COMMAND_DOCTOR &&
			 (query_has_source(query, false) || !query->patterns.count);
	size_t named = target->pids.count + target->names.count;

	if (target->command && !*target->command)
		diag_usage("a command must follow --");
	if (target->is_all && (named || target_has_processes(target)))
		diag_usage("--all looks at every process; leave out -p, --cgroup and -- COMMAND");
	if (target->is_all && query_has_source(query, true))
		diag_usage("tracepoints belong to no process; list them without --all");
	if (!!named + !!target->cgroup + !!target->command > 1)
		diag_usage("choose one of -p, --cgroup and -- COMMAND");
	if (needs_one && !named && !target_has_processes(target) && !target->file &&
	    !target->is_all)
		diag_usage("say what to look at: -p PID, -p NAME, -b FILE, --cgroup DIR or %s",
			   query->command == COMMAND_LIST ? "--all" : "-- COMMAND");
	if (target->file && !needs_one && query->command != COMMAND_DOCTOR)
		diag_usage(
			"-b picks a file with USDT probes; narrow a tracepoint with -p, --cgroup or --if");
	if (target->follows && !named && !target->command)
		diag_usage("-F follows the descendants of -p; add -p PID");
	if (target->waits && !named && !target_has_processes(target))
		diag_usage("--wait waits for a process to load the probe; add -p PID");
	if (target->user && !target->command)
		diag_usage("--user is for a launch; add -- COMMAND");
}

static void check_options(const struct parse *parse)
{
	const struct query *query = parse->query;
	enum command command = query->command;
	bool traces = command != COMMAND_LIST && command != COMMAND_DOCTOR,
	     streams = query_streams(query);
	const struct {
		int id;
		bool fits;
		const char *complaint;
	} rules[] = {
		{ OPTION_PRINT, streams, REFUSAL_OF_PRINT },
		{ OPTION_TOP, !streams, REFUSAL_OF_TOP },
		{ 'i', !streams || query->slowest, REFUSAL_OF_INTERVAL },
		{ OPTION_TIME, (streams || query->interval_ns) && query->format <= FORMAT_JSON,
		  REFUSAL_OF_TIME },
		{ OPTION_FORMAT,
		  query->format == FORMAT_TEXT ||
			  (command != COMMAND_TOP && command != COMMAND_DOCTOR),
		  "top and doctor write only text; count has the other formats" },
		{ OPTION_FORMAT, query->format != FORMAT_TRACE || streams,
		  "--format trace is for trace and latency" },
		{ OPTION_FORMAT, query->format < FORMAT_FOLDED || (traces && !streams),
		  "folded and prometheus are for summaries: count, hist and latency" },
	};

	usage_check_options(command, parse->is_given);
	for (size_t i = 0; i < LENGTH(rules); i++)
		if (parse->is_given[rules[i].id] && !rules[i].fits)
			diag_usage("%s", rules[i].complaint);
	if (traces && !query->patterns.count)
		diag_usage("name a probe; 'usdtprobe list' shows what there is");
	if (command == COMMAND_LATENCY && query->patterns.count != 2)
		diag_usage("latency takes two probes, START and END");
	if (command == COMMAND_HIST && !query->value.root)
		diag_usage("hist needs a value, as in --of arg0");
}

void arguments_parse(struct query *query, int argc, char **argv)
{
	struct command_line line = usage_of_program();
	struct parse parse = { .query = query };
	struct problem problem;

	*query = (struct query){ .string_max = STRING_DEFAULT, .keys_max = KEYS_DEFAULT };
	query->target.command = options_parse(&line, argc, argv, take_option, &parse);
	if (parse.is_given['h'] && parse.has_command)
		usage_show_command(query->command);
	if (parse.is_given['h'])
		options_show_help(&line);
	sort_operands(&parse);
	vec_free(&parse.operands);
	query->has_over = parse.is_given[OPTION_OVER] ||
			  (query->command == COMMAND_LATENCY && query->format == FORMAT_TRACE);
	check_options(&parse);
	check_target(query);
	if ((query->command == COMMAND_COUNT || query->command == COMMAND_TOP) &&
	    !query->fields.count && !query->has_stack)
		require(expression_parse_list(&query->fields, "--by", "probe", &problem), &problem);
	if (query->command == COMMAND_TOP && !query->interval_ns)
		query->interval_ns = NS_PER_S;
	if (query->target.names.count && process_names_resolve(&query->target))
		exit(EXIT_FAILURE);
}
