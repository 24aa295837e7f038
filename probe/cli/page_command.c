// usdtprobe report: a survey of the recordings chooses the questions, and their answers make a
// page.
#include "cli/commands.h"
#include "cli/question_options.h"
#include "cli/replay.h"
#include "cli/replay_threads.h"
#include "page/page.h"

struct making {
	const struct request *request;
	const signature_list *signatures;
	struct recordings recordings;
	struct survey survey;
	struct outline outline;
	text_list spans; // all that there may be
	text_list texts; // that the questions point to
	struct sink sink;
};

static struct question_options begin_question(const struct making *making, const char *command)
{
	struct question_options options;

	question_options_init(&options);
	options.question.signatures = making->signatures;
	question_options_take(&options, OPTION_OPERAND, command);
	return options;
}

static void add_list(struct making *making, struct question_options *options, int id,
		     const text_list *list)
{
	if (list->count)
		question_options_take(options, id,
				      *vec_push(&making->texts, text_list_join(list, ",")));
}

static struct question trace_of_all(const struct making *making, bool has_stack)
{
	static const char *const probes[] = { "*", "tracepoint:*:*", "func:*", "func:*:return" };
	struct question_options options = begin_question(making, "trace");

	for (size_t i = 0; i < LENGTH(probes); i++)
		question_options_take(&options, OPTION_OPERAND, probes[i]);
	question_options_take(&options, OPTION_PRINT, "probe");
	options.question.has_stack = has_stack;
	return question_options_finish(&options, FORMAT_TEXT);
}

// Without keys, each span has the arguments of both its ends.
static struct question flow_of(struct making *making, const text_list *spans, const text_list *keys)
{
	struct question_options options = begin_question(making, "flow");

	add_list(making, &options, OPTION_OPERAND, spans);
	if (keys && keys->count)
		add_list(making, &options, OPTION_PRINT, keys);
	else if (keys)
		question_options_take(&options, OPTION_PRINT, "span");
	return question_options_finish(&options, FORMAT_JSON);
}

// As for a flame graph, each span comes by itself with its key.
static struct question latency_of(struct making *making, const struct topic *topic)
{
	struct question_options options = begin_question(making, "latency");

	question_options_take(&options, OPTION_OPERAND, topic->span);
	add_list(making, &options, OPTION_BY, &topic->keys);
	add_list(making, &options, OPTION_BREAKDOWN, &topic->parts);
	if (making->recordings.all_have_cpu_times)
		question_options_take(&options, OPTION_BREAKDOWN, "cpu");
	return question_options_finish(&options, FORMAT_SVG);
}

static int take_survey(struct making *making)
{
	struct question hits = trace_of_all(making, false), spans;
	struct totals totals[2];
	struct replay_thread threads[] = {
		{ { .items = &spans, .count = 1 },
		  survey_take_span,
		  &making->survey,
		  .totals = &totals[0] },
		{ { .items = &hits, .count = 1 },
		  survey_take_hit,
		  &making->survey,
		  .totals = &totals[1] },
	};
	int error;

	outline_list_spans(&making->spans, &making->recordings, making->signatures);
	spans = flow_of(making, &making->spans, NULL);
	error = replay_threads_run(threads, LENGTH(threads), &making->recordings);
	survey_finish(&making->survey);
	replay_threads_close(threads, LENGTH(threads));
	return error;
}

// In the order of enum findings_question.
static question_list questions_of_outline(struct making *making)
{
	const struct outline *outline = &making->outline;
	question_list questions = { 0 };

	vec_each(topic, &outline->topics)
		vec_push(&questions, latency_of(making, topic));
	// --stack would ask for that too, but keep the spans that have not slept from coming.
	if (questions.count)
		questions.items->has_sleeps = making->recordings.all_have_sleeps;
	vec_push(&questions, flow_of(making, &making->spans, NULL));
	vec_push(&questions,
		 flow_of(making,
			 outline->flame_spans.count ? &outline->flame_spans : &making->spans,
			 &outline->flame_keys));
	if (making->recordings.all_have_stacks)
		vec_push(&questions, trace_of_all(making, true));
	return questions;
}

static void add_option(text_list *words, const char *option, const char *value)
{
	if (!value)
		return;
	vec_push(words, xstrdup(option));
	vec_push(words, xstrdup(value));
}

static text_list target_words(const struct making *making)
{
	text_list words = { 0 };

	vec_each(file, &making->recordings.files)
		add_option(&words, "-r", (*file)->path);
	add_option(&words, "--from", making->request->from);
	add_option(&words, "--to", making->request->to);
	vec_each(path, &making->signatures->files)
		add_option(&words, "--sig", *path);
	return words;
}

static int write_answers(struct making *making)
{
	question_list questions = questions_of_outline(making);
	struct findings *findings = xcalloc(1, sizeof *findings);
	text_list words = target_words(making);
	struct totals totals[QUESTIONS_MAX];
	struct replay_thread threads[FINDINGS_PASSES];
	int error;

	findings_init(findings, &making->survey, &making->outline, &questions);
	for (size_t i = 0; i < FINDINGS_PASSES; i++) {
		struct findings_pass *pass = &findings->passes[i];

		threads[i] = (struct replay_thread){ pass->questions, findings_take, pass,
						     .totals = totals + pass->first_question };
	}
	if (!(error = replay_threads_run(threads, FINDINGS_PASSES, &making->recordings)))
		page_write(&making->sink,
			   &(struct page){
				   findings,
				   replay_decoder(threads[TOPIC_PASSES + ASKS_FOR_TREES].replay),
				   totals, &words });
	findings_free(findings);
	free(findings);
	replay_threads_close(threads, FINDINGS_PASSES);
	text_list_free(&words);
	vec_free(&questions);
	return error;
}

static int make_page(struct making *making)
{
	int error;

	survey_init(&making->survey, &making->recordings);
	if (!(error = take_survey(making))) {
		outline_make(&making->outline, &making->survey, making->signatures);
		error = write_answers(making);
	}
	outline_free(&making->outline);
	survey_free(&making->survey);
	text_list_free(&making->spans);
	text_list_free(&making->texts);
	return error;
}

int command_report(const struct request *request)
{
	struct making making = { .request = request,
				 .signatures = request->questions.items->signatures };
	int error = replay_open_files(&making.recordings, request)
			    ?: sink_open(&making.sink, request->output.path);

	if (!error && (error = make_page(&making)))
		sink_discard(&making.sink);
	else if (!error)
		error = sink_close(&making.sink);
	recordings_close(&making.recordings);
	return exit_status_of(error);
}
