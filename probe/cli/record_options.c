#include "cli/record_options.h"

#include "cli/question_sets.h"
#include "query/span.h"
#include "query/stages.h"

#include <string.h>

// A live key or shape() reads on past the cut, and a later one can only read what was recorded.
enum { RECORDED_STRING_DEFAULT = 16384 };

static void require(int error)
{
	if (error)
		options_exit_refused();
}

// A span may give its START's arguments other names. The recording keeps the probe's own.
static void drop_span_signature(const struct question *question, struct pattern *pattern)
{
	if (!pattern->declaration || !pattern->has_signature ||
	    !(signature_next(question->signatures, pattern->provider, pattern->name, NULL) ||
	      signature_next(signature_builtins(pattern->provider), pattern->provider,
			     pattern->name, NULL)))
		return;
	signature_free(&pattern->signature);
	pattern->has_signature = false;
}

static void add_probe(struct question *question, const char *text, uint8_t span_index)
{
	struct pattern pattern;

	require(pattern_parse(&pattern, text));
	pattern.span_index = span_index;
	vec_push(&question->patterns, pattern);
}

static bool is_function_return(const char *text)
{
	struct diag_message ignored;
	struct pattern pattern;
	bool is_return;

	if (diag_captured(&ignored, pattern_parse(&pattern, text)))
		return false;
	is_return = pattern.is_return;
	pattern_free(&pattern);
	return is_return;
}

// A name may be that of a probe as well as that of a span. Its pattern as a probe belongs to the
// span, so that either will do.
static void add_spans_and_probes(struct question *question, const char *list)
{
	size_t first = question->spans.count;

	if (strchr(list, '/') && access(list, F_OK) == 0)
		options_refuse(
			"'%s' is a file, not a probe; write -o %s to record into it, or -b %s to trace it",
			list, list, list);
	if (is_function_return(list)) {
		add_probe(question, list, UINT8_MAX);
		return;
	}
	require(spans_add(question, list, USE_MEASURED));
	for (size_t i = first; i < question->spans.count; i++)
		if (span_may_be_probe(&question->spans.items[i]))
			add_probe(question, question->spans.items[i].text, i);
}

// The parts of a later --breakdown are recorded like any other span.
static void add_parts(struct question *question, const char *list)
{
	struct question parts = { .signatures = question->signatures };

	require(spans_add(&parts, list, USE_PART));
	question->has_cpu_parts |= parts.has_cpu_parts;
	vec_each(span, &parts.spans)
		require(spans_add(question, span->text, USE_MEASURED));
	vec_each(pattern, &parts.patterns)
		pattern_free(pattern);
	vec_free(&parts.patterns);
	spans_free(&parts);
}

static void add_once(struct question *question, const char *text)
{
	vec_each(span, &question->spans)
		if (!strcmp(span->text, text))
			return;
	add_spans_and_probes(question, text);
}

// Their filters and values are for when the recording is read.
static void add_question_sets(struct question *recorded, const name_list *sets,
			      const struct question_options *command_line)
{
	static question_list questions; // the recorded one refers to their texts
	struct question_options options;

	question_options_init(&options);
	vec_each(set, sets)
		vec_push(&options.operands, *set);
	vec_each(path, &command_line->signature_files)
		vec_push(&options.signature_files, *path);
	question_sets_read(&questions, &options, FORMAT_TEXT);
	vec_each(question, &questions) {
		vec_each(span, &question->spans)
			add_once(recorded, span->text);
		vec_each(pattern, &question->patterns)
			if (pattern->role == ROLE_HIT)
				add_once(recorded, pattern->text);
		recorded->has_stack |= question->has_stack;
		recorded->has_sleeps |= question->has_sleeps;
		recorded->has_lines |= question->has_lines;
		recorded->has_cpu_parts |= question->has_cpu_parts;
	}
}

static struct question make_trigger(const struct question *recorded, const char *span)
{
	struct question trigger = { .name = "trigger",
				    .kind = QUESTION_LATENCY,
				    .signatures = recorded->signatures,
				    .string_max = recorded->string_max,
				    .keys_max = recorded->keys_max,
				    .has_over = true,
				    .over_ns = recorded->over_ns };

	require(spans_add(&trigger, span, USE_MEASURED));
	require(expression_parse_list(&trigger.fields, "--trigger", "span"));
	return trigger;
}

static void check(const struct request *request, const struct question_options *options)
{
	const bool *is_given = options->is_given;

	usage_check_options(COMMAND_RECORD, is_given);
	if (!options->operands.count && !is_given[OPTION_FOR])
		options_refuse("name a probe or a span; 'usdtprobe list' shows what there is");
	if (!request->output.path)
		options_refuse("say where to record: -o FILE");
	if (request->target.command &&
	    (!strcmp(request->output.path, "-") || !strcmp(request->output.path, "/dev/stdout")))
		options_refuse(
			"the command would write its own output into the recording; name a file with -o");
	if (is_given[OPTION_FORMAT] || is_given[OPTION_TIME])
		options_refuse(
			"a recording has one format; choose --format and --time when you read it with -r");
	if (is_given[OPTION_DURING])
		options_refuse(
			"name the span beside the probes, and use --during when you read the recording with -r");
	if (is_given[OPTION_OVER] && !is_given[OPTION_LAST])
		options_refuse("--over says when --last saves its hits; add --last TIME");
	if (is_given[OPTION_OVER] && !options->operands.count && !is_given[OPTION_TRIGGER])
		options_refuse("say which span --over is about: --trigger SPAN");
	if (is_given[OPTION_TRIGGER] && !is_given[OPTION_OVER])
		options_refuse(
			"--trigger needs the time that its span must exceed; add --over TIME");
	if (is_given['n'] && is_given[OPTION_OVER])
		options_refuse("choose one of -n and --over");
}

void record_options_finish(struct request *request, struct question_options *options)
{
	struct question *question = &options->question;
	const char *trigger = request->record.trigger;
	struct stages stages;

	check(request, options);
	question->kind = QUESTION_TRACE;
	question->is_recorded = true;
	if (!options->is_given[OPTION_STRING_MAX])
		question->string_max = RECORDED_STRING_DEFAULT;
	question->signatures = question_options_signatures(options);
	vec_each(word, &options->operands)
		add_spans_and_probes(question, *word);
	if (options->is_given[OPTION_FOR])
		add_question_sets(question, &request->record.question_sets, options);
	vec_each(list, &options->parts)
		add_parts(question, *list);
	question->has_sleeps |=
		(options->is_given[OPTION_STACK] || options->is_given[OPTION_LINES]) &&
		question->has_cpu_parts;
	if (trigger)
		add_once(question, trigger);
	vec_each(pattern, &question->patterns)
		drop_span_signature(question, pattern);
	require(stages_make(&stages, question));
	stages_free(&stages);
	vec_push(&request->questions, *question);
	if (options->is_given[OPTION_OVER])
		vec_push(&request->questions,
			 make_trigger(question, trigger
							?: question->spans.count
							   ? question->spans.items->text
							   : options->operands.items[0]));
	vec_free(&options->operands);
	vec_free(&options->parts);
	vec_free(&options->signature_files);
}
