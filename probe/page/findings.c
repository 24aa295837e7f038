#include "page/findings.h"

enum { INNER_SPANS_MAX = 24, FRAME_VALUE_MAX = 160 };

// What is looked up once for all the spans of a schema.
struct schema_use {
	bool is_known;
	const struct span_kind *kind; // or NULL
	uint8_t key_count;	      // that name its frames
	uint8_t key_fields[FIELDS_MAX];
};

static void init_section(struct findings *findings, size_t index)
{
	const struct timeline *timeline = &findings->survey->timeline;
	struct section *section = &findings->sections[index];
	struct slow_example *example = section->examples;

	section->topic = &findings->outline->topics.items[index];
	section->heat = xcalloc(HEAT_ROWS, sizeof *section->heat);
	summary_init(&section->summary, &findings->questions->items[index], false);
	vec_each(span, &section->topic->kind->slowest) {
		size_t last = timeline_column(timeline, span->start_ns + span->duration_ns);

		*example = (struct slow_example){ .kind = section->topic->kind,
						  .extent = *span,
						  .inner.most = INNER_SPANS_MAX };
		for (size_t i = timeline_column(timeline, span->start_ns); i <= last; i++)
			vec_push(&findings->examples_by_column[i], example);
		example++;
	}
}

// Where to divide the topics, so that both passes have about as many spans.
static size_t middle_topic(const struct outline *outline)
{
	uint64_t before = 0, after = 0;
	size_t middle = 0;

	vec_each(topic, &outline->topics)
		after += topic->kind->count;
	for (; middle < outline->topics.count; middle++) {
		after -= outline->topics.items[middle].kind->count;
		if (before > after)
			break;
		before += outline->topics.items[middle].kind->count;
	}
	return middle;
}

static void init_passes(struct findings *findings)
{
	const question_list *questions = findings->questions;
	size_t first = 0, end = middle_topic(findings->outline);

	for (size_t i = 0; i < FINDINGS_PASSES; i++) {
		findings->passes[i] =
			(struct findings_pass){ findings,
						first,
						{ .items = questions->items + first,
						  .count = end - first },
						xcalloc(SCHEMAS_MAX, sizeof(struct schema_use)) };
		first = end;
		end = MIN(findings->outline->topics.count + i, questions->count);
	}
}

void findings_init(struct findings *findings, const struct survey *survey,
		   const struct outline *outline, const question_list *questions)
{
	static const struct schema frame_schema = { .fields.count = 1 };
	size_t stacks = findings_question(outline, ASKS_FOR_STACKS);

	*findings = (struct findings){
		.survey = survey,
		.outline = outline,
		.questions = questions,
		.call_paths.question = &findings->frame_question,
		.frame_question = { .kind = QUESTION_LATENCY,
				    .has_call_paths = true,
				    .keys_max = questions->items->keys_max },
		.frame_hit.schema = &frame_schema,
	};
	sink_open_memory(&findings->frame_text);
	init_passes(findings);
	for (size_t i = 0; i < outline->topics.count; i++)
		init_section(findings, i);
	if (stacks < questions->count)
		summary_init(&findings->stacks, &questions->items[stacks], false);
}

static const struct schema_use *use_of(struct findings_pass *pass, const struct schema *schema)
{
	const struct findings *findings = pass->findings;
	const text_list *flame_keys = &findings->outline->flame_keys;
	struct schema_use *use = &pass->uses[schema->id];
	const struct topic *topic;

	if (use->is_known)
		return use;
	use->is_known = true;
	use->kind = survey_find_kind(findings->survey, schema);
	topic = outline_topic_of(findings->outline, use->kind);
	for (size_t i = 0; topic && i < topic->keys.count; i++) {
		size_t field = text_list_find(flame_keys, topic->keys.items[i]);

		if (field < flame_keys->count)
			use->key_fields[use->key_count++] = field;
	}
	return use;
}

static bool is_same_span(struct extent a, struct extent b)
{
	return a.duration_ns == b.duration_ns && a.start_ns == b.start_ns && a.thread == b.thread;
}

static void take_measured(struct findings_pass *pass, struct section *section,
			  const struct hit *hit)
{
	struct extent span = extent_of(hit);
	size_t row = histogram_group(bucket_of(span.duration_ns), HEAT_COARSENESS);

	// The name of a function also matches templates of that name, which are kinds of their own.
	if (use_of(pass, hit->schema)->kind != section->topic->kind)
		return;
	summary_take_hit(&section->summary, hit);
	section->heat[row][timeline_column(&pass->findings->survey->timeline, span.start_ns)]++;
	for (size_t i = section->topic->kind->slowest.count;
	     i-- && span.duration_ns >= section->examples[i].extent.duration_ns;)
		if (is_same_span(span, section->examples[i].extent))
			extras_of_span(hit, section->examples[i].extras);
}

// As for --breakdown, a span is within another if it starts there.
static bool is_within(struct extent inner, struct extent outer)
{
	if (inner.thread != outer.thread || inner.start_ns - outer.start_ns >= outer.duration_ns)
		return false;
	return inner.start_ns > outer.start_ns || inner.duration_ns <= outer.duration_ns;
}

static void take_for_trees(struct findings_pass *pass, const struct hit *hit, size_t record_size)
{
	const struct findings *findings = pass->findings;
	struct extent span = extent_of(hit);
	size_t column = timeline_column(&findings->survey->timeline, span.start_ns);

	vec_each(item, &findings->examples_by_column[column]) {
		struct slow_example *example = *item;

		if (is_same_span(span, example->extent) && !example->record &&
		    use_of(pass, hit->schema)->kind == example->kind) {
			example->record = xmemdup(hit->bytes, record_size);
		} else if (is_within(span, example->extent)) {
			example->inner_count++;
			slowest_offer(&example->inner, hit, record_size);
		}
	}
}

static void write_frame_value(struct sink *text, struct datum value)
{
	if (value.is_unknown || (value.kind == FIELD_STRING && !value.length))
		return;
	if (value.kind == FIELD_STRING && value.length > FRAME_VALUE_MAX) {
		value.length = text_whole_characters(value.bytes, FRAME_VALUE_MAX);
		value.is_cut = true;
	}
	if (text->cursor > text->start)
		sink_text(text, " ");
	sink_datum(text, &value, ESCAPE_BARE);
}

// A frame is the span's name and its keys. Spans that nest in themselves, as functions do, go by
// their keys alone. A plain number would not be understood without its name.
static void write_frame(struct sink *text, const struct schema_use *use, const struct hit *hit)
{
	sink_clear(text);
	for (size_t i = 0; i < use->key_count; i++) {
		const struct datum *value = &hit->data[use->key_fields[i]];

		if (!i && !span_kind_relation(use->kind, use->kind).is_within)
			sink_text(text, hit->schema->span);
		if (value->kind == FIELD_STRING || value->enumeration) {
			write_frame_value(text, *value);
		} else if (!value->is_unknown) {
			sink_text(text, text->cursor > text->start ? " " : "");
			sink_text(text, hit->schema->fields.items[use->key_fields[i]].name);
			sink_text(text, "=");
			sink_datum(text, value, ESCAPE_BARE);
		}
	}
	if (text->cursor == text->start)
		sink_text(text, hit->schema->span);
}

static void take_for_call_paths(struct findings_pass *pass, const struct hit *hit)
{
	struct findings *findings = pass->findings;
	struct sink *text = &findings->frame_text;
	struct hit *frame = &findings->frame_hit;

	write_frame(text, use_of(pass, hit->schema), hit);
	frame->record = hit->record;
	frame->value = hit->value;
	frame->extras = hit->extras;
	frame->data[0] = (struct datum){ .kind = FIELD_STRING,
					 .bytes = text->start,
					 .length = text->cursor - text->start };
	call_paths_take(&findings->call_paths, frame);
}

// The hit counts under its probe and its stack.
static void take_for_stacks(struct findings *findings, struct hit hit)
{
	hit.key = &(struct row_key){ .hash = hit.schema->id, .bucket = BUCKET_UNCOUNTED };
	summary_take_hit(&findings->stacks, &hit);
}

void findings_take(void *context, const struct hit *hit, size_t record_size)
{
	struct findings_pass *pass = context;
	struct findings *findings = pass->findings;
	size_t question = pass->first_question + hit->schema->question;

	if (question < findings->outline->topics.count)
		take_measured(pass, &findings->sections[question], hit);
	else if (question == findings_question(findings->outline, ASKS_FOR_TREES))
		take_for_trees(pass, hit, record_size);
	else if (question == findings_question(findings->outline, ASKS_FOR_CALL_PATHS))
		take_for_call_paths(pass, hit);
	else
		take_for_stacks(findings, *hit);
}

void findings_free(struct findings *findings)
{
	for (size_t i = 0; i < findings->outline->topics.count; i++) {
		struct section *section = &findings->sections[i];

		summary_free(&section->summary);
		free(section->heat);
		for (size_t j = 0; j < SLOWEST_COUNT; j++) {
			free(section->examples[j].record);
			slowest_clear(&section->examples[j].inner);
		}
	}
	for (size_t i = 0; i < TIMELINE_COLUMNS_MAX; i++)
		vec_free(&findings->examples_by_column[i]);
	call_paths_clear(&findings->call_paths);
	summary_free(&findings->stacks);
	sink_close(&findings->frame_text);
	for (size_t i = 0; i < FINDINGS_PASSES; i++)
		free(findings->passes[i].uses);
}
