// Times are nanoseconds since the start of the timeline. Each text is as a terminal would show it.
#include "common/clock.h"
#include "page/page.h"

// What each kind of list may take of the page, in all sections together.
enum { ROWS_BYTES = 900 << 10, EXAMPLES_BYTES = 800 << 10, LIST_BYTES = 100 << 10 };
enum { ROWS_MAX = 1000, TEXT_MAX = 1000, INNER_TEXT_MAX = 160 };
// Past the first few, a span within a slow one is shown only if it has 1/200 of the time.
enum { FEW_INNER_SPANS = 8, INNER_SHARE_MIN = 200 };

struct writer {
	const struct page *page;
	const struct survey *survey;
	struct sink *sink;
	struct sink text; // that is being put together
};

struct budget {
	size_t left, counted;
};

static struct budget budget_of(const struct writer *writer, size_t bytes)
{
	return (struct budget){ bytes, writer->sink->cursor - writer->sink->start };
}

// Counts what was written since the last call. A "<" will become an escape.
static bool has_room(const struct writer *writer, struct budget *budget)
{
	const struct sink *sink = writer->sink;

	for (; sink->start + budget->counted < sink->cursor; budget->counted++)
		budget->left -= MIN(budget->left,
				    sink->start[budget->counted] == '<' ? strlen("\\u003c") : 1);
	return budget->left;
}

// Starts a member of an object, or with NULL an item of an array.
static void begin_value(struct writer *writer, const char *name)
{
	if (!strchr("[{", writer->sink->cursor[-1]))
		sink_text(writer->sink, ",");
	if (name)
		sink_printf(writer->sink, "\"%s\":", name);
}

static void begin(struct writer *writer, const char *name, const char *bracket)
{
	begin_value(writer, name);
	sink_text(writer->sink, bracket);
}

static void end(struct writer *writer, const char *bracket)
{
	sink_text(writer->sink, bracket);
}

static void put_number(struct writer *writer, const char *name, wide_int number)
{
	begin_value(writer, name);
	sink_i128(writer->sink, number);
}

static void put_time(struct writer *writer, const char *name, uint64_t time_ns)
{
	put_number(writer, name, (wide_int)time_ns - writer->survey->timeline.from_ns);
}

static void put_columns(struct writer *writer, const char *name, const uint64_t *columns)
{
	begin(writer, name, "[");
	for (size_t i = 0; i < writer->survey->timeline.column_count; i++)
		put_number(writer, NULL, columns[i]);
	end(writer, "]");
}

// Writes and clears writer->text.
static void put_gathered(struct writer *writer, const char *name, size_t most)
{
	struct sink *text = &writer->text;

	if ((size_t)(text->cursor - text->start) > most) {
		text->cursor = text->start + text_whole_characters(text->start, most);
		sink_text(text, "...");
	}
	begin_value(writer, name);
	sink_json_string(writer->sink, sink_string(text));
	sink_clear(text);
}

static void put_bytes(struct writer *writer, const char *name, const char *bytes, size_t length)
{
	sink_escaped(&writer->text, bytes, length, ESCAPE_BARE);
	put_gathered(writer, name, TEXT_MAX);
}

static void put_text(struct writer *writer, const char *name, const char *text)
{
	put_bytes(writer, name, text ?: "", text ? strlen(text) : 0);
}

static void put_texts(struct writer *writer, const char *name, const text_list *texts)
{
	struct budget budget = budget_of(writer, LIST_BYTES);

	begin(writer, name, "[");
	for (size_t i = 0; i < texts->count && has_room(writer, &budget); i++)
		put_text(writer, NULL, texts->items[i]);
	end(writer, "]");
}

static void write_files(struct writer *writer)
{
	struct budget budget = budget_of(writer, LIST_BYTES);

	begin(writer, "files", "[");
	vec_each(item, &writer->survey->recordings->files) {
		const struct recording *file = *item;

		begin(writer, NULL, "{");
		put_text(writer, "path", file->path);
		put_text(writer, "host", file->contents.host);
		put_text(writer, "filter", file->contents.filter);
		if (has_room(writer, &budget))
			put_text(writer, "command", file->contents.command);
		put_number(writer, "is_cut", file->is_cut);
		put_number(writer, "holes", file->hole_count);
		put_number(writer, "damaged_blocks", file->damaged_blocks);
		put_number(writer, "damaged_hits", file->damaged_hits);
		end(writer, "}");
	}
	end(writer, "]");
}

static void write_lost(struct writer *writer)
{
	const struct timeline *timeline = &writer->survey->timeline;
	uint64_t lost[TIMELINE_COLUMNS_MAX], before = 0;

	for (size_t i = 0; i < timeline->column_count; before += lost[i++])
		lost[i] = recordings_lost(writer->survey->recordings,
					  timeline->from_ns + MIN((i + 1) * timeline->step_ns,
								  timeline->length_ns)) -
			  before;
	put_columns(writer, "lost", lost);
}

static void write_gaps(struct writer *writer)
{
	const struct gaps *gaps = &writer->survey->recordings->gaps;
	struct budget budget = budget_of(writer, LIST_BYTES);

	put_number(writer, "gap_count", gaps->known_count);
	begin(writer, "gaps", "[");
	for (size_t i = 0; i < gaps->entries.count && has_room(writer, &budget); i++) {
		const struct gap *gap = &gaps->entries.items[i];

		begin(writer, NULL, "{");
		put_text(writer, "file", gap->file);
		put_text(writer, "reason", gap_reason_text(gap->reason));
		put_number(writer, "count", gap->count);
		put_number(writer, "total", gap->total_ns);
		put_number(writer, "longest", gap->longest_ns);
		end(writer, "}");
	}
	end(writer, "]");
}

static void write_rates(struct writer *writer)
{
	const struct survey *survey = writer->survey;
	struct budget budget = budget_of(writer, LIST_BYTES);
	uint64_t all[TIMELINE_COLUMNS_MAX] = { 0 };

	put_number(writer, "probe_count", survey->probes.count);
	begin(writer, "probes", "[");
	vec_each(probe, &survey->probes) {
		for (size_t i = 0; i < survey->timeline.column_count; i++)
			all[i] += (*probe)->columns[i];
		if (!has_room(writer, &budget))
			continue;
		begin(writer, NULL, "{");
		put_text(writer, "name", (*probe)->label);
		put_columns(writer, "hits", (*probe)->columns);
		end(writer, "}");
	}
	end(writer, "]");
	put_columns(writer, "hits", all);
}

// The rows that are empty are left out.
static void write_heat(struct writer *writer, const struct section *section)
{
	static const uint64_t none[TIMELINE_COLUMNS_MAX];

	begin(writer, "heat", "[");
	for (int row = 0; row < HEAT_ROWS; row++) {
		wide_int low, high;

		if (!memcmp(section->heat[row], none, sizeof none))
			continue;
		histogram_group_range(row, HEAT_COARSENESS, &low, &high);
		begin(writer, NULL, "{");
		put_number(writer, "row", row);
		put_number(writer, "low", low);
		put_number(writer, "high", high + 1);
		put_columns(writer, "counts", section->heat[row]);
		end(writer, "}");
	}
	end(writer, "]");
}

// In the order of the section's parts, and then those of cpu.
static void write_parts(struct writer *writer, const struct question *question,
			struct amounts amounts)
{
	begin(writer, "parts", "[");
	for (size_t i = 0; i < extras_part_count(question); i++) {
		begin(writer, NULL, "{");
		if (i < question->part_count)
			put_number(writer, "count", extras_part_spans(amounts, i));
		put_number(writer, "sum", extras_part_time(question, amounts, i));
		end(writer, "}");
	}
	end(writer, "]");
}

static void write_row(struct writer *writer, const struct section *section,
		      const struct summary_row *row)
{
	begin(writer, NULL, "{");
	begin(writer, "key", "[");
	for (size_t i = 0; i < section->topic->keys.count; i++) {
		sink_datum(&writer->text, &row->key.data[i], ESCAPE_BARE);
		put_gathered(writer, NULL, TEXT_MAX);
	}
	end(writer, "]");
	put_number(writer, "count", row->count);
	put_number(writer, "total", row->sum);
	put_number(writer, "self", extras_self(row_amounts(row)));
	put_number(writer, "p50", histogram_percentile(&row->buckets, row->count, 50));
	put_number(writer, "p99", histogram_percentile(&row->buckets, row->count, 99));
	put_number(writer, "max", row->buckets.items[row->buckets.count - 1].most);
	write_parts(writer, section->summary.question, row_amounts(row));
	end(writer, "}");
}

static void write_rows(struct writer *writer, struct section *section, size_t bytes)
{
	struct budget budget = budget_of(writer, bytes);
	wide_int self = extras_self(row_amounts(&section->summary.keyless));
	size_t row_count;
	row_list rows = summary_rows(&section->summary, 0, &row_count);

	begin(writer, "rows", "[");
	for (size_t i = 0; i < rows.count; i++) {
		self += extras_self(row_amounts(rows.items[i]));
		if (i < ROWS_MAX && has_room(writer, &budget))
			write_row(writer, section, rows.items[i]);
	}
	end(writer, "]");
	put_number(writer, "self", self);
	put_number(writer, "row_count", row_count);
	put_number(writer, "without_row", section->summary.hits_without_room);
	vec_free(&rows);
}

static void gather_argument(struct sink *text, const char *prefix, const struct field *field,
			    const struct datum *value)
{
	sink_printf(text, "%s%s", text->cursor > text->start ? " " : "", prefix);
	sink_escaped(text, field->name, strlen(field->name), ESCAPE_BARE);
	sink_text(text, "=");
	sink_datum(text, value, ESCAPE_QUOTED);
}

// The keys of the span's table come first, as a line may have room for no more.
static void gather_start(struct writer *writer, const struct hit *hit)
{
	struct findings *findings = writer->page->findings;
	const struct topic *topic = outline_topic_of(
		findings->outline, survey_find_kind(findings->survey, hit->schema));
	const text_list *keys = topic ? &topic->keys : &(text_list){ 0 };
	const struct field *fields = hit->schema->fields.items;

	for (size_t place = 0; place <= keys->count; place++)
		for (size_t i = 0; i < hit->schema->fields.count; i++)
			if (text_list_find(keys, fields[i].name) == place)
				gather_argument(&writer->text, "", &fields[i], &hit->data[i]);
}

static bool repeats_start(const struct hit *hit, size_t index)
{
	const struct datum *start = &hit->data[index], *end = &hit->end_data[index];

	if (index >= hit->schema->fields.count || start->kind != end->kind ||
	    strcmp(hit->schema->fields.items[index].name,
		   hit->end_schema->fields.items[index].name) != 0)
		return false;
	if (start->is_unknown || end->is_unknown)
		return start->is_unknown == end->is_unknown;
	if (start->kind != FIELD_STRING)
		return start->kind < FIELD_GUESS && start->number == end->number;
	return start->length == end->length && !memcmp(start->bytes, end->bytes, start->length);
}

// Leaves the span's object open.
static void begin_span(struct writer *writer, struct hit *hit, const void *record, size_t text_max)
{
	hit_decode(hit, writer->page->decoder, record);
	hit_drop_guesses(hit);
	begin(writer, NULL, "{");
	put_text(writer, "name", hit->schema->span);
	put_time(writer, "start", hit->record->time_ns);
	put_number(writer, "total", hit->value);
	gather_start(writer, hit);
	put_gathered(writer, "args", text_max);
	for (size_t i = 0; hit->end_schema && i < hit->end_schema->fields.count; i++)
		if (!repeats_start(hit, i))
			gather_argument(&writer->text, "end.", &hit->end_schema->fields.items[i],
					&hit->end_data[i]);
	put_gathered(writer, "end", text_max);
}

// The longest come first, so each span that is written has its parent too.
static void write_inner_spans(struct writer *writer, struct slow_example *example, size_t bytes)
{
	struct budget budget = budget_of(writer, bytes);
	size_t count = example->inner.spans.count;
	struct hit hit;

	put_number(writer, "inner_count", example->inner_count);
	begin(writer, "inner", "[");
	slowest_sort(&example->inner);
	for (size_t i = 0; i < count && has_room(writer, &budget); i++) {
		const struct slow_span *span = &example->inner.spans.items[count - 1 - i];

		if (i >= FEW_INNER_SPANS &&
		    span->duration_ns < example->extent.duration_ns / INNER_SHARE_MIN)
			break;
		begin_span(writer, &hit, span->record, INNER_TEXT_MAX);
		end(writer, "}");
	}
	end(writer, "]");
}

static void write_examples(struct writer *writer, struct section *section, size_t bytes)
{
	struct budget budget = budget_of(writer, bytes);
	struct hit hit;

	begin(writer, "slowest", "[");
	for (size_t i = 0; i < SLOWEST_COUNT && has_room(writer, &budget); i++) {
		struct slow_example *example = &section->examples[i];

		if (!example->record)
			continue;
		begin_span(writer, &hit, example->record, TEXT_MAX);
		put_bytes(writer, "comm", hit.record->comm, strnlen(hit.record->comm, COMM_SIZE));
		put_number(writer, "pid", hit.record->pid);
		put_number(writer, "tid", hit.record->tid);
		write_parts(writer, section->summary.question,
			    (struct amounts){ hit.value, example->extras });
		write_inner_spans(writer, example, bytes / SLOWEST_COUNT * 2 / 3);
		end(writer, "}");
	}
	end(writer, "]");
}

static void write_section(struct writer *writer, struct section *section,
			  const struct totals *totals)
{
	size_t section_count = writer->page->findings->outline->topics.count;
	const struct topic *topic = section->topic;

	begin(writer, NULL, "{");
	put_text(writer, "name", topic->kind->name);
	put_text(writer, "pattern", topic->span);
	put_texts(writer, "keys", &topic->keys);
	put_texts(writer, "parts", &topic->parts);
	put_number(writer, "has_cpu", section->summary.question->has_cpu_parts);
	put_number(writer, "count", topic->kind->count);
	put_number(writer, "total", topic->kind->total_ns);
	put_number(writer, "unmatched_starts", totals->unmatched_starts);
	put_number(writer, "unmatched_ends", totals->unmatched_ends);
	put_number(writer, "lost", totals_lost(totals) - totals->unrecorded);
	write_heat(writer, section);
	write_rows(writer, section, ROWS_BYTES / section_count);
	write_examples(writer, section, EXAMPLES_BYTES / section_count);
	end(writer, "}");
}

static void write_other_spans(struct writer *writer, const struct outline *outline)
{
	struct budget budget = budget_of(writer, LIST_BYTES);

	put_number(writer, "other_span_count", writer->survey->kinds.count - outline->topics.count);
	begin(writer, "other_spans", "[");
	vec_each(kind, &writer->survey->kinds) {
		if (outline_topic_of(outline, *kind) || !has_room(writer, &budget))
			continue;
		begin(writer, NULL, "{");
		put_text(writer, "name", (*kind)->name);
		put_number(writer, "count", (*kind)->count);
		put_number(writer, "total", (*kind)->total_ns);
		put_number(writer, "max", (*kind)->slowest.items->duration_ns);
		end(writer, "}");
	}
	end(writer, "]");
}

static uint64_t start_unix_ns(const struct recordings *recordings)
{
	const struct clock_reading *reading = recordings->clock.items;

	vec_each(step, &recordings->clock)
		if (step->time_ns <= recordings->from_ns)
			reading = step;
	return reading->unix_ns + recordings->from_ns - reading->time_ns;
}

void page_write_data(struct sink *sink, const struct page *page)
{
	struct findings *findings = page->findings;
	struct writer writer = { page, findings->survey, sink, { 0 } };

	sink_open_memory(&writer.text);
	sink_text(sink, "{");
	put_number(&writer, "start_unix_ms", start_unix_ns(writer.survey->recordings) / NS_PER_MS);
	put_number(&writer, "length", writer.survey->timeline.length_ns);
	put_number(&writer, "step", writer.survey->timeline.step_ns);
	put_texts(&writer, "target", page->target_words);
	write_files(&writer);
	write_lost(&writer);
	write_gaps(&writer);
	write_rates(&writer);
	begin(&writer, "spans", "[");
	for (size_t i = 0; i < findings->outline->topics.count; i++)
		write_section(&writer, &findings->sections[i], &page->totals[i]);
	end(&writer, "]");
	write_other_spans(&writer, findings->outline);
	put_texts(&writer, "not_in_flame", &findings->outline->spans_not_in_flame);
	end(&writer, "}");
	sink_close(&writer.text);
}
