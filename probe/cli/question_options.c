#include "cli/question_options.h"

#include "bpf/control.h"
#include "query/span.h"
#include "query/stages.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

enum {
	STRING_DEFAULT = 4096,
	STRING_MOST = 256 * 1024,
	KEYS_DEFAULT = 1 << 17,
	KEYS_MOST = 1 << 24,
	SLOWEST_MOST = 1000000,
	SUMS_MAX = 8,
};

static const char *const command_names[] = { "trace",	"list",	  "count", "hist",
					     "latency", "flow",	  "top",   "doctor",
					     "run",	"record", "report" };

// From SORT_COUNT on.
static const char *const order_names[] = { "count", "total", "self", "mean",
					   "p99",   "max",   "key",  NULL };

static void require(int error)
{
	if (error)
		options_exit_refused();
}

void question_options_init(struct question_options *options)
{
	*options = (struct question_options){ .question = { .string_max = STRING_DEFAULT,
							    .keys_max = KEYS_DEFAULT } };
}

static void take_operand(struct question_options *options, const char *word)
{
	for (size_t i = 0; i < LENGTH(command_names); i++) {
		if (!options->has_command && !options->operands.count &&
		    !strcmp(word, command_names[i])) {
			options->command = i;
			options->has_command = true;
			return;
		}
	}
	vec_push(&options->operands, word);
}

static void take_expression(struct expression *expression, const char *option, const char *text)
{

	if (expression->root)
		options_refuse("%s stands twice; write one expression, with && if need be", option);
	require(expression_parse(expression, option, text));
}

static void take_fields(expression_list *fields, const char *option, const char *text)
{

	require(expression_parse_list(fields, option, text));
	if (fields->count > FIELDS_MAX)
		options_refuse("%s takes up to %d values; name fewer", option, FIELDS_MAX);
}

// The first of them is the question's value.
static void take_sums(struct question *question, const char *text)
{
	expression_list sums = { 0 };

	require(expression_parse_list(&sums, "--sum", text));
	vec_each(sum, &sums) {
		if (question->value.root)
			vec_push(&question->more_sums, *sum);
		else
			question->value = *sum;
	}
	vec_free(&sums);
	if (question->more_sums.count >= SUMS_MAX)
		options_refuse("--sum takes up to %d values; name fewer", SUMS_MAX);
}

bool question_options_take(struct question_options *options, int id, const char *value)
{
	struct question *question = &options->question;

	options->is_given[id] = true;
	// clang-format off
	switch (id) {
	case OPTION_OPERAND:	take_operand(options, value); break;
	case OPTION_IF:		take_expression(&question->filter, "--if", value); break;
	case OPTION_PRINT:	take_fields(&question->fields, "--print", value); break;
	case OPTION_BY:		take_fields(&question->fields, "--by", value); break;
	case OPTION_SUM:	take_sums(question, value); break;
	case OPTION_DURING:	vec_push(&options->contexts, value); break;
	case OPTION_BREAKDOWN:	vec_push(&options->parts, value); break;
	case OPTION_LATENCY:	break;
	case OPTION_OF:		take_expression(&question->value, "--of", value); break;
	case OPTION_KEY:	take_expression(&question->pair_key, "--key", value); break;
	case OPTION_OVER:	question->over_ns = options_duration_ns("--over", value, 0); break;
	case OPTION_SLOWEST:	question->slowest = options_number("--slowest", value, 1, SLOWEST_MOST); break;
	case OPTION_STACK:	question->has_stack = true; break;
	case OPTION_LINES:	question->has_stack = question->has_lines = true; break;
	case 'n':		question->limit = options_number("-n", value, 1, INT64_MAX); break;
	case OPTION_TOP:	question->top = options_number("--top", value, 1, INT64_MAX); break;
	case OPTION_SORT:	question->sort = SORT_COUNT + options_choice("--sort", value, order_names); break;
	case OPTION_BARS:	question->has_bars = true; break;
	case OPTION_RAW:	question->is_raw = true; break;
	case OPTION_STRING_MAX:	question->string_max = options_number("--string-max", value, COMM_SIZE, STRING_MOST); break;
	case OPTION_MAX_KEYS:	question->keys_max = options_number("--max-keys", value, 1, KEYS_MOST); break;
	case OPTION_SIG:	vec_push(&options->signature_files, value); break;
	default:		return false;
	}
	// clang-format on
	return true;
}

static void read_signatures(signature_list *signatures, const char *path)
{
	struct stat status;
	size_t size;
	char *text;

	if (stat(path, &status) == 0 &&
	    (status.st_size > PROVIDER_FILE_SIZE_MAX || S_ISCHR(status.st_mode)))
		options_refuse(
			"%s is too large for a provider file; --sig takes a .d file of up to %d MiB",
			path, PROVIDER_FILE_SIZE_MAX >> 20);
	if (!(text = read_file_at(AT_FDCWD, path, &size))) {
		diag_note("cannot read %s: %m; --sig takes a DTrace provider file", path);
		exit(EXIT_FAILURE);
	}
	require(signature_parse_providers(signatures, path, text, size));
	free(text);
}

signature_list *question_options_signatures(const struct question_options *options)
{
	signature_list *signatures = xcalloc(1, sizeof *signatures);

	vec_each(path, &options->signature_files)
		read_signatures(signatures, *path);
	return signatures;
}

static void take_probe(struct question *question, const char *word)
{
	struct pattern pattern;

	require(pattern_parse(&pattern, word));
	vec_push(&question->patterns, pattern);
}

// Two operands of latency are START and END.
static void take_operands(struct question_options *options)
{
	struct question *question = &options->question;
	const word_list *words = &options->operands;

	vec_each(word, words)
		if (strchr(*word, '/') && access(*word, F_OK) == 0)
			options_refuse(
				"'%s' is a file, not a probe; write -b %s, or -- %s to launch it",
				*word, *word, *word);
	if (question->kind != QUESTION_LATENCY) {
		vec_each(word, words)
			take_probe(question, *word);
	} else if (words->count == 1) {
		require(spans_add(question, words->items[0], USE_MEASURED));
	} else if (words->count == 2 && !question->is_flow) {
		require(spans_add_two_probes(question, words->items[0], words->items[1]));
	} else if (words->count) {
		options_refuse(
			"put commas between spans, as in query,sort; START..END makes a span of two probes");
	}
}

static enum question_kind kind_of(const struct question_options *options)
{
	if (options->is_given[OPTION_OF])
		return QUESTION_HIST;
	switch (options->command) {
	case COMMAND_TRACE:
		return QUESTION_TRACE;
	case COMMAND_HIST:
		return QUESTION_HIST;
	case COMMAND_LATENCY:
	case COMMAND_FLOW:
		return QUESTION_LATENCY;
	default:
		return options->is_given[OPTION_LATENCY] ? QUESTION_LATENCY : QUESTION_COUNT;
	}
}

static void check(const struct question_options *options)
{
	const struct question *question = &options->question;
	enum command command = options->command;

	usage_check_options(command, options->is_given);
	if (options->is_given[OPTION_PRINT] && !question_streams(question))
		options_refuse(REFUSAL_OF_PRINT);
	if (options->is_given[OPTION_TOP] && question_streams(question))
		options_refuse(REFUSAL_OF_TOP);
	if (options->is_given[OPTION_SORT] && question_streams(question))
		options_refuse(REFUSAL_OF_SORT);
	if (options->is_given[OPTION_BARS] && question_streams(question))
		options_refuse(REFUSAL_OF_BARS);
	if (command != COMMAND_LIST && command != COMMAND_DOCTOR && !options->operands.count)
		options_refuse("name a %s; 'usdtprobe list' shows what there is",
			       question->kind == QUESTION_LATENCY ? "span" : "probe");
	if (options->is_given[OPTION_SUM] + options->is_given[OPTION_OF] +
		    options->is_given[OPTION_LATENCY] >
	    1)
		options_refuse("choose one of --sum, --of and --latency");
	if (options->parts.count && question->kind != QUESTION_LATENCY)
		options_refuse("--breakdown is about the time of spans; add --latency");
	if (options->parts.count && question->pair_key.root)
		options_refuse(
			"--breakdown follows one thread, and with --key a span may end in another; leave out --key");
	if (command == COMMAND_HIST && !question->value.root)
		options_refuse("hist needs a value, as in --of arg0");
	if (options->is_given[OPTION_SORT] && !question_can_sort_by(question, question->sort))
		options_refuse("--sort %s needs %s", order_names[question->sort - SORT_COUNT],
			       question->sort == SORT_SELF ? "spans; use latency"
			       : question->sort < SORT_P99
				       ? "a value; add --sum E"
				       : "a histogram; use hist --of E, or latency");
}

// The key of a summary that has none of its own, or NULL.
static const char *default_key(const struct question *question, enum command command)
{
	if (question_streams(question) || question->fields.count)
		return NULL;
	if (question->kind == QUESTION_LATENCY)
		return (spans_have_many_names(question) || question->has_call_paths) &&
				       !question->is_start_and_end
			       ? "span"
			       : NULL;
	return (command == COMMAND_COUNT || command == COMMAND_TOP) && !question->has_stack
		       ? "probe"
		       : NULL;
}

// With --key, spans belong to no thread. With --stack, the stack is the path.
static bool wants_call_paths(const struct question *question, enum format format)
{
	return (format == FORMAT_FOLDED || format == FORMAT_SVG) &&
	       question->kind == QUESTION_LATENCY && !question->has_stack &&
	       !question->pair_key.root && (question->is_flow || !question_streams(question));
}

static void check_stages(const struct question *question)
{
	struct stages stages;

	require(stages_make(&stages, question));
	stages_free(&stages);
}

struct question question_options_finish(struct question_options *options, enum format format)
{
	struct question *question = &options->question;
	const char *key;

	question->kind = kind_of(options);
	question->is_flow = options->command == COMMAND_FLOW;
	question->has_over = options->is_given[OPTION_OVER] ||
			     (options->command == COMMAND_LATENCY && format == FORMAT_TRACE);
	question->signatures = question->signatures ?: question_options_signatures(options);
	check(options);
	take_operands(options);
	question->has_call_paths = wants_call_paths(question, format);
	question->is_start_and_end =
		question->kind == QUESTION_LATENCY && options->operands.count == 2;
	question->shows_end_arguments = question->kind == QUESTION_LATENCY && format == FORMAT_JSON;
	vec_each(list, &options->parts)
		require(spans_add(question, *list, USE_PART));
	question->has_sleeps = question->has_stack && question->has_cpu_parts;
	question->has_stack &= !question->has_sleeps;
	vec_each(span, &options->contexts)
		require(spans_add(question, *span, USE_CONTEXT));
	if ((key = default_key(question, options->command)))
		require(expression_parse_list(&question->fields, "--by", key));
	check_stages(question);
	vec_free(&options->operands);
	vec_free(&options->parts);
	vec_free(&options->contexts);
	vec_free(&options->signature_files);
	return *question;
}
