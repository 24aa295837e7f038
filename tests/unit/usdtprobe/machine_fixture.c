#include "machine_fixture.h"

#include "output/summary.h"
#include "output/values.h"
#include "query/span.h"
#include "record/holdback.h"
#include "source/source.h"

#include <criterion/criterion.h>
#include <inttypes.h>
#include <stdio.h>

struct answer {
	struct summary summary;
	FILE *stream; // of the interval that is under way
	char *text, *ended_text;
	size_t size;
	const bool *shows_extras;
};

struct machine_parts {
	question_list questions;
	struct plan plan;
	struct native *native;
	struct decoder decoder;
	struct holdback holdback;
	struct totals dispute_totals[QUESTIONS_MAX];
	struct answer answers[QUESTIONS_MAX];
	char *memory;
};

static bool read_memory(void *context, void *to, size_t size, uint64_t address, bool may_fault)
{
	struct machine *machine = context;
	uint64_t offset = address - MACHINE_MEMORY, page = offset / TEXT_PAGE;

	cr_assert_leq(address % TEXT_PAGE + size, TEXT_PAGE);
	if (page >= MACHINE_PAGES || !machine->parts->memory)
		return false;
	if (may_fault && machine->pages[page] == PAGE_SWAPPED_OUT)
		machine->pages[page] = PAGE_PRESENT;
	if (machine->pages[page] != PAGE_PRESENT)
		return false;
	memcpy(to, machine->parts->memory + offset, size);
	return true;
}

uint64_t machine_put(struct machine *machine, const void *bytes, size_t size)
{
	struct machine_parts *parts = machine->parts;
	uint64_t address = machine->next_address;

	cr_assert_leq(address - MACHINE_MEMORY + size, MACHINE_PAGES * TEXT_PAGE);
	parts->memory = parts->memory ?: xcalloc(MACHINE_PAGES, TEXT_PAGE);
	memcpy(parts->memory + (address - MACHINE_MEMORY), bytes, size);
	machine->next_address += RECORD_ALIGN(size);
	return address;
}

uint64_t machine_string(struct machine *machine, const char *text)
{
	return machine_put(machine, text, strlen(text) + 1);
}

static void write_datum(FILE *stream, const struct datum *datum)
{
	if (datum->is_unknown) {
		fputc('?', stream);
	} else if (datum->is_formatted || field_has_parts(datum->kind)) {
		char *text = xcalloc(datum_room(datum), 1);

		fwrite(text, 1, datum_text(text, datum, ESCAPE_QUOTED) - text, stream);
		free(text);
	} else if (datum->kind == FIELD_STRING || datum->kind == FIELD_BYTES) {
		fputc('"', stream);
		for (uint32_t i = 0; i < datum->length; i++)
			fprintf(stream, datum->bytes[i] ? "%c" : "\\%d", datum->bytes[i]);
		fputs(datum->is_cut ? "\"..." : "\"", stream);
	} else if (datum->kind == FIELD_POINTER) {
		fprintf(stream, "0x%" PRIx64, datum->number);
	} else {
		fprintf(stream, datum->is_signed ? "%" PRId64 : "%" PRIu64, datum->number);
	}
}

static void write_tuple(FILE *stream, const struct tuple *tuple)
{
	for (size_t i = 0; i < tuple->schema->fields.count; i++) {
		fputs(i ? " " : "", stream);
		write_datum(stream, &tuple->data[i]);
	}
}

static void write_extra(const struct answer *answer, size_t index, wide_int value)
{
	static const char *const names[] = { "nested", "depth", "goroutine", "runnable",
					     "sleeping" };
	size_t of_parts = index - EXTRA_FIRST_PART;

	if (index == EXTRA_DEPTH && answer->summary.question->kind == QUESTION_LATENCY)
		value = (uint32_t)value;
	if (!value || !*answer->shows_extras)
		return;
	if (answer->summary.question->kind != QUESTION_LATENCY)
		fprintf(answer->stream, " sum%zu", index + 1);
	else if (index < EXTRA_FIRST_PART)
		fprintf(answer->stream, " %s", names[index]);
	else
		fprintf(answer->stream, " %s%zu", of_parts % 2 ? "count" : "part", of_parts / 2);
	fprintf(answer->stream, "=%.0Lf", (long double)value);
}

static void take_hit(void *context, const struct hit *hit, size_t record_size)
{
	struct answer *answer = &((struct machine_parts *)context)->answers[hit->schema->question];
	struct tuple tuple = hit_tuple(hit);

	(void)record_size;
	if (hit->schema->has_key) {
		summary_take_hit(&answer->summary, hit);
		return;
	}
	write_tuple(answer->stream, &tuple);
	if (hit->schema->has_value)
		fprintf(answer->stream, " = %" PRIu64, hit->value);
	for (size_t i = 0; i < hit->schema->extra_count; i++)
		write_extra(answer, i, hit->extras[i]);
	if (hit->schema->has_stack)
		fprintf(answer->stream, " stack=%zu", hit->sample.size);
	fputc('\n', answer->stream);
}

static void take_record(void *context, const void *record, size_t size)
{
	struct machine_parts *parts = context;
	struct hit hit;

	if (((const struct dispute *)record)->schema == SCHEMA_DISPUTE) {
		holdback_take_dispute(&parts->holdback, record);
		return;
	}
	hit_decode(&hit, &parts->decoder, record);
	holdback_take_hit(&parts->holdback, &hit, size);
}

static void take_row(void *parts, const struct row_key *key, const struct row *row)
{
	summary_take_row(&((struct machine_parts *)parts)->answers[key->question].summary, key,
			 row);
}

static void write_rows(struct answer *answer)
{
	size_t count;
	row_list rows = summary_rows(&answer->summary, answer->summary.question->top, &count);

	vec_each(each, &rows) {
		const struct summary_row *row = *each;
		const histogram *buckets = &row->buckets;

		write_tuple(answer->stream, &row->key);
		fprintf(answer->stream, ": %" PRIu64, row->count);
		if (row->key.schema->has_value)
			fprintf(answer->stream, " sum=%.0Lf", (long double)row->sum);
		if (buckets->count)
			fprintf(answer->stream, " %.0Lf..%.0Lf", (long double)buckets->items->least,
				(long double)buckets->items[buckets->count - 1].most);
		for (size_t i = 0; i < answer->summary.extra_count; i++)
			write_extra(answer, i, row->extras ? row->extras[i] : 0);
		fputc('\n', answer->stream);
	}
	vec_free(&rows);
}

struct backend *machine_backend(const struct machine *machine)
{
	return machine->other_backend ?: native_backend(machine->parts->native);
}

const struct plan *machine_plan(const struct machine *machine)
{
	return &machine->parts->plan;
}

void machine_drain(struct machine *machine)
{
	struct backend *backend = machine_backend(machine);

	backend->ops->drain(backend, take_record, machine->parts);
}

void machine_end_interval(struct machine *machine)
{
	struct machine_parts *parts = machine->parts;
	struct backend *backend = machine_backend(machine);

	for (size_t i = 0; i < parts->questions.count; i++)
		summary_start_harvest(&parts->answers[i].summary);
	backend->ops->end_interval(backend, false, take_record, parts);
	holdback_release(&parts->holdback);
	cr_assert_eq(backend->ops->harvest(backend, false, take_row, parts), 0);
	for (size_t i = 0; i < parts->questions.count; i++) {
		struct answer *answer = &parts->answers[i];

		summary_end_harvest(&answer->summary);
		write_rows(answer);
		summary_start_interval(&answer->summary);
		fclose(answer->stream);
		free(answer->ended_text);
		answer->ended_text = answer->text;
		answer->stream = open_memstream(&answer->text, &answer->size);
	}
}

const char *machine_answer(const struct machine *machine, size_t question)
{
	return machine->parts->answers[question].ended_text;
}

struct totals machine_totals(const struct machine *machine, size_t question)
{
	const struct backend *backend = machine_backend(machine);
	struct totals totals = backend->ops->totals(backend, question);
	uint64_t outcomes = 0;

	for (int outcome = 0; outcome < OUTCOME_COUNT; outcome++)
		outcomes += outcome == OUTCOME_PAST_LIMIT ? 0 : totals.outcomes[outcome];
	cr_expect_eq(outcomes, totals.hits);
	totals_add(&totals, &machine->parts->dispute_totals[question]);
	totals.outcomes[OUTCOME_TABLE_FULL] +=
		machine->parts->answers[question].summary.hits_without_room;
	return totals;
}

static int keep_arguments(struct site *site, const struct question *question)
{
	(void)site;
	(void)question;
	return 0;
}

int machine_add_site(struct machine *machine, struct site *site)
{
	static const struct source made_up = { .is_in_process = true, .describe = keep_arguments };

	site->source = &made_up;
	return plan_add(&machine->parts->plan, site);
}

// `parameter` is NULL for an undeclared one.
static void add_argument(struct site *site, const struct parameter *parameter)
{
	struct operand operand = { .kind = OPERAND_VALUE,
				   .size = 8,
				   .is_signed = parameter,
				   .base = { .number = (int8_t)site->argument_count, .size = 8 },
				   .index.number = REGISTER_NONE };

	site_add_argument(site, parameter ? parameter->name : NULL,
			  parameter ? parameter->type : &type_undeclared, operand);
}

int machine_site(struct machine *machine, const char *name, const char *declarations)
{
	struct site site = { .provider = "test", .name = name, .pointer_size = 8 };
	struct signature signature = { 0 };
	int result;

	if (declarations)
		cr_assert_eq(signature_parse(&signature, declarations), 0);
	for (size_t i = 0; i < (declarations ? signature.count : 2); i++)
		add_argument(&site, declarations ? &signature.parameters[i] : NULL);
	result = machine_add_site(machine, &site);
	signature_free(&signature);
	return result;
}

void machine_fire(struct machine *machine, int site, const uint64_t *values, size_t count)
{
	cr_assert_geq(site, 0);
	memcpy(machine->hit.registers, values, count * sizeof *values);
	native_run(machine->parts->native, site, &machine->hit);
}

static void add_pattern(struct question *question, const char *text)
{
	cr_assert_eq(pattern_parse(vec_push(&question->patterns, (struct pattern){ 0 }), text), 0);
}

static int parse_if_given(struct expression *expression, const char *option, const char *text)
{
	return text ? expression_parse(expression, option, text) : 0;
}

static int add_spans(struct question *question, const char *list, enum span_use use)
{
	return list ? spans_add(question, list, use) : 0;
}

static int add_probes(struct question *question, const struct ask *ask)
{
	signature_list *signatures = xcalloc(1, sizeof *signatures);
	int error = 0;

	question->signatures = signatures;
	if (ask->providers)
		cr_assert_eq(signature_parse_providers(signatures, "test.d", ask->providers,
						       strlen(ask->providers)),
			     0);
	if (ask->kind != QUESTION_LATENCY)
		add_pattern(question, ask->probe ?: "hit");
	else if (!ask->spans)
		error = spans_add_two_probes(question, ask->probe ?: "begin", ask->end ?: "end");
	return error ?: add_spans(question, ask->spans, USE_MEASURED) ?: add_spans(question, ask->breakdown, USE_PART)
		       ?: add_spans(question, ask->during, USE_CONTEXT);
}

static int check_stages(const struct question *question)
{
	struct stages stages;
	int error = stages_make(&stages, question);

	stages_free(&stages);
	return error;
}

static int parse_list_if_given(expression_list *list, const char *option, const char *text)
{
	return text ? expression_parse_list(list, option, text) : 0;
}

static int add_question(question_list *questions, const struct ask *ask)
{
	struct question *question =
		vec_push(questions, (struct question){ .kind = ask->kind,
						       .has_stack = ask->has_stack,
						       .string_max = ask->string_max ?: 4096,
						       .keys_max = ask->keys_max ?: 1 << 17,
						       .limit = ask->limit,
						       .is_flow = ask->is_flow,
						       .is_recorded = ask->is_recorded,
						       .has_over = ask->has_over,
						       .over_ns = ask->over_ns });

	return add_probes(question, ask) ?: parse_if_given(&question->filter, "--if", ask->filter)
		       ?: parse_if_given(&question->value, "--of", ask->value)
		       ?: parse_if_given(&question->pair_key, "--key", ask->key)
		       ?: parse_list_if_given(&question->more_sums, "--sum", ask->more_sums)
		       ?: parse_list_if_given(&question->fields, "--by", ask->fields) ?: check_stages(question);
}

static void free_questions(question_list *questions)
{
	vec_each(question, questions) {
		vec_each(pattern, &question->patterns)
			pattern_free(pattern);
		vec_each(field, &question->fields)
			expression_free(field);
		vec_each(sum, &question->more_sums)
			expression_free(sum);
		vec_free(&question->more_sums);
		spans_free(question);
		signature_list_free((signature_list *)question->signatures);
		free((void *)question->signatures);
		vec_free(&question->patterns);
		vec_free(&question->fields);
		expression_free(&question->filter);
		expression_free(&question->value);
		expression_free(&question->pair_key);
	}
	vec_free(questions);
}

static void open_parts(struct machine_parts *parts, uint64_t seed)
{
	struct control *control;
	struct sizing sizing;

	plan_init(&parts->plan, &parts->questions);
	cr_assert_eq(sizing_for(&sizing, &parts->questions, true), 0);
	sizing.settings.ring_size = MACHINE_RING_SIZE;
	sizing.settings.seeds[0] = 0x9e3779b97f4a7c15;
	sizing.settings.seeds[1] = seed ?: 0xd6e8feb86659fd93;
	parts->native = native_new(&parts->plan, &sizing);
	control = native_backend(parts->native)->control;
	parts->decoder = (struct decoder){ .schemas = parts->plan.schemas,
					   .guess_types = control->guess_types };
	parts->holdback = (struct holdback){
		.decoder = &parts->decoder,
		.handler = take_hit,
		.context = parts,
		.guesses = { .questions = &parts->questions, .guess_types = control->guess_types },
		.disputes = { .stems = control->stems, .totals = parts->dispute_totals },
	};
	for (size_t i = 0; i < parts->questions.count; i++) {
		struct answer *answer = &parts->answers[i];

		summary_init(&answer->summary, &parts->questions.items[i], false);
		answer->stream = open_memstream(&answer->text, &answer->size);
	}
}

struct machine *machine_new(const struct ask *asks, size_t count)
{
	question_list questions = { 0 };
	struct machine *machine;

	for (size_t i = 0; i < count; i++) {
		if (add_question(&questions, &asks[i])) {
			free_questions(&questions);
			return NULL;
		}
	}
	machine = xcalloc(1, sizeof *machine);
	machine->hit = (struct native_hit){ .time_ns = 1,
					    .pid = 100,
					    .tid = 100,
					    .comm = "tester",
					    .read = read_memory,
					    .context = machine };
	machine->next_address = MACHINE_MEMORY;
	machine->parts = xcalloc(1, sizeof *machine->parts);
	machine->parts->questions = questions;
	open_parts(machine->parts, asks->seed);
	for (size_t i = 0; i < count; i++)
		machine->parts->answers[i].shows_extras = &machine->shows_extras;
	return machine;
}

void machine_free(struct machine *machine)
{
	struct machine_parts *parts = machine->parts;

	holdback_release(&parts->holdback);
	for (size_t i = 0; i < parts->questions.count; i++) {
		summary_free(&parts->answers[i].summary);
		fclose(parts->answers[i].stream);
		free(parts->answers[i].text);
		free(parts->answers[i].ended_text);
	}
	native_free(parts->native);
	plan_free(&parts->plan);
	free_questions(&parts->questions);
	free(parts->memory);
	free(parts);
	free(machine);
}

struct machine *tested;

void machine_stop(void)
{
	if (tested)
		machine_free(tested);
	tested = NULL;
}

size_t occurrences(const char *part, const char *text)
{
	size_t count = 0, length = strlen(part);

	for (; *text; text++)
		count += *text == *part && !strncmp(text, part, length);
	return count;
}
