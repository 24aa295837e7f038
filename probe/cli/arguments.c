// The command line: the target, the output, and the question or where to find the questions.
#include "cli/arguments.h"

#include "cli/process_names.h"
#include "cli/question_sets.h"
#include "cli/record_options.h"
#include "common/clock.h"
#include "common/text.h"
#include "output/metric_names.h"
#include "recording/block.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

enum { ANY_PID_DIGITS = 7 };
#define EXPIRE_DEFAULT_NS (3600 * NS_PER_S)

static const char *const format_names[] = { "text", "json",	  "trace", "folded",
					    "svg",  "prometheus", NULL };
static const char *const time_names[] = { "monotonic", "wall", "elapsed", NULL };

struct parse {
	struct request *request;
	struct question_options options;
};

// Beside another target, a word without a slash is a probe, whatever files there are.
static bool is_path_to_list(const char *word, bool has_target)
{
	if (strchr(word, '/'))
		return !strpbrk(word, ":(") || access(word, F_OK) == 0;
	return !has_target && access(word, F_OK) == 0;
}

// Takes the paths out of list's operands.
static void find_files(struct parse *parse)
{
	struct target *target = &parse->request->target;
	word_list *operands = &parse->options.operands;
	bool is_list = parse->options.command == COMMAND_LIST;
	bool has_target = parse->options.is_given['p'] || target_has_processes(target) ||
			  target->files.count || target->is_all || target->recordings.count;
	size_t kept = 0;

	vec_each(word, operands) {
		if (is_list && is_path_to_list(*word, has_target))
			vec_push(&target->files, *word);
		else
			operands->items[kept++] = *word;
	}
	operands->count = kept;
	if (target->files.count > 1 && !is_list)
		options_refuse("-b stands twice; give one, as only list takes several files");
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
		options_refuse("-p names no process; give a pid or a process's name");
}

static void take_once(const char **place, const char *option, const char *value)
{
	if (*place)
		options_refuse("%s stands twice; give one", option);
	*place = value;
}

static void take_option(void *context, int id, const char *value)
{
	struct parse *parse = context;
	struct target *target = &parse->request->target;
	struct output_options *output = &parse->request->output;
	struct record_options *record = &parse->request->record;
	bool had_command = parse->options.has_command;

	if (question_options_take(&parse->options, id, value)) {
		if (parse->options.has_command && !had_command)
			options_set_command(value);
		return;
	}
	// clang-format off
	switch (id) {
	case 'p':		take_processes(target, value); break;
	case 'F':		target->follows = true; break;
	case OPTION_WAIT:	target->waits = true; break;
	case OPTION_IN_PROCESS:	target->is_in_process = true; break;
	case 'b':		vec_push(&target->files, value); break;
	case OPTION_ALL:	target->is_all = true; break;
	case OPTION_CGROUP:	take_once(&target->cgroup, "--cgroup", value); break;
	case OPTION_USER:	target->user = value; break;
	case 'r':		vec_push(&target->recordings, value); break;
	case OPTION_FROM:	take_once(&parse->request->from, "--from", value); break;
	case OPTION_TO:		take_once(&parse->request->to, "--to", value); break;
	case OPTION_FOR:	vec_push(&record->question_sets, value); break;
	case OPTION_LAST:	record->last_ns = options_duration_ns("--last", value, 10 * NS_PER_MS); break;
	case OPTION_TRIGGER:	take_once(&record->trigger, "--trigger", value); break;
	case OPTION_FORCE:	record->replaces = true; break;
	case 'd':		parse->request->duration_ns = options_duration_ns("-d", value, NS_PER_MS); break;
	case 'i':		output->interval_ns = options_duration_ns("-i", value, 10 * NS_PER_MS); break;
	case OPTION_FORMAT:	output->format = options_choice("--format", value, format_names); break;
	case OPTION_TIME:	output->time_style = options_choice("--time", value, time_names); break;
	case 'o':		output->path = value; break;
	case OPTION_LISTEN:	take_once(&output->listen, "--listen", value); break;
	case OPTION_EXPIRE:	output->expire_ns = options_duration_ns("--expire", value, 10 * NS_PER_MS); break;
	default:		break;
	}
	// clang-format on
}

static void check_recordings(const struct request *request)
{
	const struct target *target = &request->target;

	if (target->names.count || target_has_processes(target) || target->file || target->is_all ||
	    target->follows || target->waits || target->user || target->is_in_process)
		options_refuse(
			"-r is the whole target; leave out the others, and pick a process with --if 'pid == N'");
	if (request->output.listen)
		options_refuse(
			"--listen serves a live run; --format prometheus writes the metrics of a recording");
	if (request->command == COMMAND_TOP && request->output.interval_ns)
		options_refuse(
			"top shows a recording as a whole; choose a part with --from and --to, or use count -i");
}

static void check_target(const struct request *request)
{
	const struct target *target = &request->target;
	bool needs_one =
		request->command != COMMAND_DOCTOR && (questions_use_files(&request->questions) ||
						       !request->questions.items->patterns.count);
	size_t named = target->pids.count + target->names.count;

	if (request->from || request->to)
		options_refuse("--from and --to choose a part of a recording; add -r FILE");
	if (target->command && !*target->command)
		options_refuse("a command must follow --");
	if (target->is_all && (named || target_has_processes(target)))
		options_refuse(
			"--all looks at every process; leave out -p, --cgroup and -- COMMAND");
	if (target->is_all && questions_use_source(&request->questions, SOURCE_TRACEPOINT))
		options_refuse("tracepoints belong to no process; list them without --all");
	if (!!named + !!target->cgroup + !!target->command > 1)
		options_refuse("choose one of -p, --cgroup and -- COMMAND");
	if (needs_one && !named && !target_has_processes(target) && !target->file &&
	    !target->is_all)
		options_refuse("say what to look at: -p PID, -p NAME, -b FILE, --cgroup DIR or %s",
			       request->command == COMMAND_LIST ? "--all" : "-- COMMAND");
	if (target->file && !needs_one && request->command != COMMAND_DOCTOR)
		options_refuse(
			"-b picks a file with USDT probes; narrow a tracepoint with -p, --cgroup or --if");
	if (target->follows && !named && !target->command)
		options_refuse("-F follows the descendants of -p; add -p PID");
	if (target->waits && !named && !target_has_processes(target))
		options_refuse("--wait waits for a process to load the probe; add -p PID");
	if (target->is_in_process && !named && !target->command)
		options_refuse(
			"--in-process patches the processes that you name; add -p PID or -- COMMAND");
	if (target->user && !target->command)
		options_refuse("--user is for a launch; add -- COMMAND");
}

static bool is_recording(const char *path)
{
	char header[RECORDING_HEADER_SIZE];
	struct stat status;
	AUTO_CLOSE int fd = !stat(path, &status) && S_ISREG(status.st_mode)
				    ? open(path, O_RDONLY | O_CLOEXEC)
				    : -1;

	return fd >= 0 && read(fd, header, sizeof header) == sizeof header &&
	       recording_header_read(header) >= 0;
}

static void check_output(const struct request *request, const bool is_given[OPTION_END])
{
	const struct output_options *output = &request->output;
	enum command command = request->command;
	bool has_streams = false, has_summaries = false, has_slowest = false, has_sleeps = false;

	vec_each(question, &request->questions) {
		has_streams |= question_streams(question);
		has_summaries |= !question_streams(question);
		has_sleeps |= question->has_sleeps;
		has_slowest |= question->slowest > 0;
	}
	if (command != COMMAND_RECORD && output->path && is_recording(output->path))
		options_refuse("-o would overwrite the recording %s; name another file",
			       output->path);
	if (is_given['i'] && !has_summaries && !has_slowest && command != COMMAND_RUN)
		options_refuse(REFUSAL_OF_INTERVAL);
	if (is_given[OPTION_TIME] &&
	    (!(has_streams || output->interval_ns) || output->format > FORMAT_JSON))
		options_refuse(REFUSAL_OF_TIME);
	if (output->format != FORMAT_TEXT && (command == COMMAND_TOP || command == COMMAND_DOCTOR))
		options_refuse("top and doctor write only text; count has the other formats");
	if (output->format == FORMAT_TRACE && has_summaries)
		options_refuse("--format trace is for trace and latency");
	// Among other questions, one that streams is a counter to Prometheus.
	if (output->format >= FORMAT_FOLDED && (has_streams || command == COMMAND_LIST) &&
	    !(command == COMMAND_RUN && output->format == FORMAT_PROMETHEUS))
		options_refuse(
			"svg, folded and prometheus are for summaries: count, hist and latency");
	if (has_sleeps && (output->format == FORMAT_TRACE || output_has_metrics(output)))
		options_refuse(
			"the stacks of sleeps are for text, json, folded and svg; leave out --stack, or cpu from --breakdown");
	if (output->format == FORMAT_SVG && is_given['i'])
		options_refuse("--format svg draws one picture of the whole run; leave out -i");
	if (output->format != FORMAT_TEXT && is_given[OPTION_BARS])
		options_refuse(REFUSAL_OF_BARS);
	if (is_given[OPTION_EXPIRE] && !output->listen)
		options_refuse(REFUSAL_OF_EXPIRE);
	if (output_has_metrics(output) && metric_names_check(&request->questions))
		options_exit_refused();
}

// A launched command has the terminal, and --format text asks for plain text even there.
static bool wants_live_screen(const struct request *request, const bool is_given[OPTION_END])
{
	if (request->command != COMMAND_RUN)
		return request->command == COMMAND_TOP;
	return !is_given[OPTION_FORMAT] && !request->output.path && !request->output.only_serves &&
	       !request->target.command && !request->target.recordings.count &&
	       isatty(STDOUT_FILENO) && strcmp(getenv("TERM") ?: "dumb", "dumb") != 0;
}

static size_t pid_digits_of(const struct target *target)
{
	size_t digits = 0;

	vec_each(pid, &target->pids)
		digits = MAX(digits, text_digits(*pid));
	return digits && !target->follows ? digits : ANY_PID_DIGITS;
}

// Its operands are recordings, and its one question only has the signatures of --sig.
static void finish_report(struct request *request, struct question_options *options)
{
	usage_check_options(COMMAND_REPORT, options->is_given);
	vec_each(path, &options->operands)
		vec_push(&request->target.recordings, *path);
	if (!request->target.recordings.count || request->target.command)
		options_refuse("name a recording, which 'usdtprobe record' makes");
	if (!request->output.path && isatty(STDOUT_FILENO))
		options_refuse("report writes HTML; name a file for it, as in -o report.html");
	vec_push(&request->questions,
		 (struct question){ .signatures = question_options_signatures(options) });
	vec_free(&options->operands);
	vec_free(&options->signature_files);
}

void arguments_parse(struct request *request, int argc, char **argv)
{
	struct command_line line = usage_of_program();
	struct parse parse = { .request = request };
	struct question_options *options = &parse.options;
	struct output_options *output = &request->output;

	*request = (struct request){ .output.expire_ns = EXPIRE_DEFAULT_NS, .record.words = argv };
	question_options_init(options);
	request->target.command = options_parse(&line, argc, argv, take_option, &parse);
	request->command = options->command;
	if (options->is_given['h'] && options->has_command)
		usage_show_command(request->command);
	if (options->is_given['h'])
		options_show_help(&line);
	find_files(&parse);
	if (request->command == COMMAND_RUN)
		question_sets_read(&request->questions, options, output->format);
	else if (request->command == COMMAND_RECORD)
		record_options_finish(request, options);
	else if (request->command == COMMAND_REPORT)
		finish_report(request, options);
	else
		vec_push(&request->questions, question_options_finish(options, output->format));
	check_output(request, options->is_given);
	(request->target.recordings.count ? check_recordings : check_target)(request);
	if (request->target.names.count && process_names_resolve(&request->target))
		exit(EXIT_FAILURE);
	output->only_serves = output->listen && !output->interval_ns && !output->path &&
			      !options->is_given[OPTION_FORMAT];
	output->is_live = wants_live_screen(request, options->is_given);
	if (output->is_live && !output->interval_ns && !request->target.recordings.count)
		output->interval_ns = NS_PER_S;
	output->pid_digits = pid_digits_of(&request->target);
}
