#include "cli/question_sets.h"

#include "bpf/step.h"
#include "common/embed.h"
#include "query/question_file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

EMBED_FILE(postgresql_questions, "questions/postgresql.questions");
EMBED_FILE(python_questions, "questions/python.questions");
EMBED_FILE(jvm_questions, "questions/jvm.questions");

#define BUILT_IN_NAMES "postgresql, python or jvm"

static const struct {
	const char *name, *start, *end;
} built_in_sets[] = {
	{ "postgresql", postgresql_questions_start, postgresql_questions_end },
	{ "python", python_questions_start, python_questions_end },
	{ "jvm", jvm_questions_start, jvm_questions_end },
};

struct reading {
	question_list *questions;
	const struct question_options *command_line;
	signature_list *shared_signatures; // the command line's
	enum format format;
	const char *path;
	struct question_options line;
};

static int read_lines(question_lines *lines, const char *name)
{
	struct stat status;
	size_t size;
	char *text;
	int error;

	for (size_t i = 0; i < LENGTH(built_in_sets); i++)
		if (strcmp(name, built_in_sets[i].name) == 0)
			return question_file_parse(lines, name, built_in_sets[i].start,
						   built_in_sets[i].end - built_in_sets[i].start);
	if (stat(name, &status) == 0 &&
	    (status.st_size > QUESTION_FILE_SIZE_MAX || S_ISCHR(status.st_mode)))
		return diag_error(EUSAGE,
				  "%s is too large for a question file, which has up to %d MiB",
				  name, QUESTION_FILE_SIZE_MAX >> 20);
	if (!(text = read_file_at(AT_FDCWD, name, &size)))
		return diag_errno(
			"cannot read %s: %m; run takes a question file, or " BUILT_IN_NAMES, name);
	error = question_file_parse(lines, name, text, size);
	free(text);
	return error;
}

// A question file and its provider files are kept together, wherever the command is typed.
static const char *beside_question_file(const struct reading *reading, const char *path)
{
	const char *slash = strrchr(reading->path, '/');
	char *beside;

	if (!slash || *path == '/')
		return path;
	beside = xasprintf("%.*s/%s", (int)(slash - reading->path), reading->path, path);
	if (access(beside, F_OK) == 0)
		return beside;
	free(beside);
	return path;
}

static void take_option(void *context, int id, const char *value)
{
	struct reading *reading = context;

	if (id == OPTION_SIG)
		value = beside_question_file(reading, value);
	if (!question_options_take(&reading->line, id, value))
		options_refuse("%s is about the whole run; give it on the command line",
			       usage_option_name(id));
}

// Prometheus has no - in its names, and would take two of these for one.
static bool are_same_name(const char *a, const char *b)
{
	for (; *a && (*a == *b || (strchr("-_", *a) && *b && strchr("-_", *b))); a++)
		b++;
	return !*a && !*b;
}

static void check_line(const struct reading *reading, const struct question_line *line)
{
	const char *first = line->words.items[0];

	if (reading->questions->count == QUESTIONS_MAX)
		options_refuse("a run takes up to %d questions; ask the rest in another",
			       QUESTIONS_MAX);
	vec_each(earlier, reading->questions)
		if (are_same_name(earlier->name, line->name))
			options_refuse("the name '%s' is taken by %s; choose another", line->name,
				       earlier->origin);
	if (!strcmp(first, "sudo") || !strcmp(first, "usdtprobe"))
		options_refuse(
			"leave out '%s'; a question starts with trace, count, hist, latency or flow",
			first);
}

// The question keeps pointers into the line.
static void add_question(struct reading *reading, const struct question_line *line)
{
	struct question_options *options = &reading->line;
	struct command_line usage = usage_of_program();
	VEC(char *) argv = { 0 };
	DIAG_ORIGIN(line->origin);

	check_line(reading, line);
	*options = (struct question_options){ .question = reading->command_line->question };
	options->question.name = line->name;
	options->question.origin = line->origin;
	vec_each(path, &reading->command_line->signature_files)
		vec_push(&options->signature_files, *path);
	vec_push(&argv, line->name);
	vec_each(word, &line->words)
		vec_push(&argv, *word);
	vec_push(&argv, NULL);
	usage.handles_version = true;
	if (options_parse(&usage, (int)argv.count - 1, argv.items, take_option, reading))
		options_refuse(
			"-- COMMAND is the target of the whole run; give it on the command line");
	if (options->command == COMMAND_LIST || options->command >= COMMAND_DOCTOR)
		options_refuse(
			"a question is a trace, count, hist, latency or flow; to trace a probe called '%s', put trace before it",
			line->words.items[0]);
	if (!options->is_given[OPTION_SIG])
		options->question.signatures = reading->shared_signatures;
	vec_push(reading->questions, question_options_finish(options, reading->format));
	vec_free(&argv);
}

void question_sets_read(question_list *questions, struct question_options *command_line,
			enum format format)
{
	struct reading reading = { questions, command_line, .format = format };

	usage_check_options(COMMAND_RUN, command_line->is_given);
	if (!command_line->operands.count)
		options_refuse("run takes a question file, or " BUILT_IN_NAMES
			       "; to trace a probe called 'run', put trace before it");
	reading.shared_signatures = question_options_signatures(command_line);
	vec_each(path, &command_line->operands) {
		// They last as long as the questions do.
		static question_lines lines;
		size_t first = lines.count;
		int error = read_lines(&lines, reading.path = *path);

		if (error == -EUSAGE)
			options_exit_refused();
		if (error)
			exit(EXIT_FAILURE);
		for (size_t i = first; i < lines.count; i++)
			add_question(&reading, &lines.items[i]);
	}
	vec_free(&command_line->operands);
	vec_free(&command_line->signature_files);
}
