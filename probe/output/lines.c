#include "output/lines.h"

#include "output/span_details.h"
#include "query/span.h"

enum {
	ORIGINS = 1024,
	COMM_WIDTH = COMM_SIZE - 1,
	PID_WIDTH = 4,
	QUESTION_WIDTH = 8,
	PROBE_WIDTH = 5,
	DURATION_WIDTH = 9,
	INDENT = 2,
	INDENTED_LEVELS_MAX = 40,
	COPY_BLOCK = 32
};

// Text that is formatted once and copied for each hit, in whole blocks.
struct piece {
	char *text;
	size_t length;
};

// All that a line says of who fired which probe.
struct origin {
	uint32_t schema, pid, tid;
	char comm[COMM_SIZE];
	struct piece piece;
};

struct schema_pieces {
	size_t room; // for all of them
	bool has_enum;
	struct piece span; // its name, for the text of a tree
	struct piece names[FIELDS_MAX];
};

struct widths {
	size_t comm, pid, probe;
};

struct lines {
	struct lines_setup setup;
	struct sink *sink, scratch;
	bool is_json, has_spans, needs_heading;
	bool has_only_trees, has_span_names;
	struct widths widths;
	size_t question_width; // 0 if there is no such column
	size_t measured_count; // of the schemas
	struct origin origins[ORIGINS];
	struct schema_pieces **pieces; // by the schema's id
	size_t pieces_count;
};

static bool is_shown(const struct lines *lines, const struct question *question)
{
	return lines->setup.only ? question == lines->setup.only : question_streams(question);
}

static const struct question *question_of(const struct lines *lines, const struct schema *schema)
{
	return &lines->setup.questions->items[schema->question];
}

static bool shows_span_names(const struct question *question)
{
	return question->is_flow ||
	       (spans_have_many_names(question) && !question->is_start_and_end);
}

// What the column PROBE shows.
static const char *label_of(const struct lines *lines, const struct schema *schema)
{
	return schema->span && shows_span_names(question_of(lines, schema)) ? schema->span
									    : schema->label;
}

struct lines *lines_new(const struct lines_setup *setup, struct sink *sink)
{
	struct lines *lines = xcalloc(1, sizeof *lines);

	lines->setup = *setup;
	lines->sink = sink;
	lines->is_json = setup->options->format == FORMAT_JSON;
	lines->needs_heading = !lines->is_json;
	lines->widths = (struct widths){ COMM_WIDTH, MAX(PID_WIDTH, setup->options->pid_digits),
					 PROBE_WIDTH };
	lines->has_only_trees = true;
	vec_each(question, setup->questions) {
		if (!is_shown(lines, question))
			continue;
		lines->has_spans |= question->kind == QUESTION_LATENCY;
		lines->has_only_trees &= question->is_flow;
		lines->has_span_names |= shows_span_names(question);
		if (question->name && !setup->only)
			lines->question_width = MAX(MAX(lines->question_width, QUESTION_WIDTH),
						    strlen(question->name));
	}
	lines->pieces = xcalloc(SCHEMAS_MAX, sizeof *lines->pieces);
	sink_open_memory(&lines->scratch);
	lines->scratch.has_colour = sink->has_colour;
	return lines;
}

static struct piece take_piece(struct sink *scratch)
{
	struct piece piece = { .length = scratch->cursor - scratch->start };

	piece.text = memcpy(xcalloc(1, piece.length + COPY_BLOCK), scratch->start, piece.length);
	sink_clear(scratch);
	return piece;
}

static inline char *put_piece(char *out, const struct piece *piece)
{
	for (size_t done = 0; done < piece->length; done += COPY_BLOCK)
		memcpy(out + done, piece->text + done, COPY_BLOCK);
	return out + piece->length;
}

static void forget_origins(struct lines *lines)
{
	for (size_t i = 0; i < ORIGINS; i++) {
		free(lines->origins[i].piece.text);
		lines->origins[i].piece.text = NULL;
	}
}

// The columns have room for any probe that is planned so far. They widen for good for one that is
// loaded later, or a comm with escapes, and a terminal then gets the heading again.
static void fit_columns(struct lines *lines, const char *comm, uint32_t pid)
{
	struct widths widths = lines->widths;
	size_t comm_width = text_columns_escaped(comm);

	// The supervisor's thread may be adding a schema.
	for (; lines->measured_count < SCHEMAS_MAX; lines->measured_count++) {
		const struct schema *schema = &lines->setup.schemas[lines->measured_count];

		if (!__atomic_load_n(&schema->label, __ATOMIC_ACQUIRE))
			break;
		if (is_shown(lines, question_of(lines, schema))) {
			size_t label_width = text_columns_escaped(label_of(lines, schema));

			widths.probe = MAX(widths.probe, label_width);
		}
	}
	widths.comm = MAX(widths.comm, comm_width);
	widths.pid = MAX(widths.pid, text_digits(pid));
	if (memcmp(&widths, &lines->widths, sizeof widths) == 0)
		return;
	lines->widths = widths;
	lines->needs_heading |= lines->sink->is_terminal;
	forget_origins(lines);
}

// A panel leaves out the process's name, and the probe of a lone span, to have room for the
// arguments.
static bool has_comm_column(const struct lines *lines)
{
	return !lines->setup.only;
}

// Trees have the thread there, and name their spans after the indentation.
static bool has_probe_column(const struct lines *lines)
{
	return !lines->has_only_trees &&
	       (!lines->setup.only || !lines->has_spans || lines->has_span_names);
}

static void add_cell(struct sink *sink, enum style style, const char *text, size_t width)
{
	sink_pad(sink, sink_styled(sink, style, text), width + 2);
}

__attribute__((cold, noinline)) static void describe_origin(struct lines *lines,
							    const struct hit *hit)
{
	const struct record *record = hit->record;
	size_t comm_length = strnlen(record->comm, sizeof record->comm);
	struct sink *scratch = &lines->scratch;
	char pid[TEXT_NUMBER_MAX], comm[COMM_SIZE + 1] = "";

	if (lines->is_json) {
		json_question(scratch, question_of(lines, hit->schema));
		if (hit->schema->host) {
			sink_text(scratch, ",\"host\":");
			sink_json_string(scratch, hit->schema->host);
		}
		sink_printf(scratch, ",\"pid\":%u,\"tid\":%u,\"comm\":\"", record->pid,
			    record->tid);
		sink_escaped(scratch, record->comm, comm_length, ESCAPE_JSON);
		sink_text(scratch, "\",\"provider\":");
		sink_json_string(scratch, hit->schema->provider);
		sink_text(scratch, ",\"probe\":");
		sink_json_string(scratch, hit->schema->name);
		if (hit->schema->has_value && hit->schema->span) {
			sink_text(scratch, ",\"span\":");
			sink_json_string(scratch, hit->schema->span);
		}
		sink_text(scratch, ",\"args\":{");
		return;
	}
	memcpy(comm, record->comm, comm_length);
	*text_u64(pid, record->pid) = '\0';
	fit_columns(lines, comm,
		    lines->has_only_trees ? MAX(record->pid, record->tid) : record->pid);
	sink_style(scratch, STYLE_PLAIN); // ends that of the time
	sink_text(scratch, "  ");
	if (lines->question_width)
		add_cell(scratch, STYLE_HEADING, question_of(lines, hit->schema)->name,
			 lines->question_width);
	if (has_comm_column(lines))
		add_cell(scratch, STYLE_PROCESS, comm, lines->widths.comm);
	add_cell(scratch, STYLE_PLAIN, pid, lines->widths.pid);
	if (lines->has_only_trees) {
		*text_u64(pid, record->tid) = '\0';
		add_cell(scratch, STYLE_PLAIN, pid, lines->widths.pid);
	}
	if (has_probe_column(lines))
		add_cell(scratch, STYLE_PROBE, label_of(lines, hit->schema), lines->widths.probe);
	if (lines->has_spans && !hit->schema->has_value)
		sink_pad(scratch, 0, DURATION_WIDTH + 2);
	while (!hit->schema->fields.count && !hit->schema->has_value && scratch->cursor[-1] == ' ')
		scratch->cursor--;
}

static const struct piece *origin_of(struct lines *lines, const struct hit *hit)
{
	const struct record *record = hit->record;
	struct origin *origin = &lines->origins[(record->tid + record->schema * 61) % ORIGINS];

	if (origin->tid != record->tid || origin->schema != record->schema ||
	    origin->pid != record->pid ||
	    memcmp(origin->comm, record->comm, sizeof origin->comm) != 0 || !origin->piece.text) {
		describe_origin(lines, hit);
		free(origin->piece.text);
		*origin = (struct origin){ record->schema, record->pid, record->tid,
					   .piece = take_piece(&lines->scratch) };
		memcpy(origin->comm, record->comm, sizeof origin->comm);
	}
	return &origin->piece;
}

static const struct schema_pieces *pieces_of(struct lines *lines, const struct schema *schema)
{
	struct schema_pieces *pieces = lines->pieces[schema->id];

	if (pieces)
		return pieces;
	pieces = lines->pieces[schema->id] = xcalloc(1, sizeof *pieces);
	lines->pieces_count = MAX(lines->pieces_count, schema->id + 1);
	if (question_of(lines, schema)->is_flow) {
		sink_styled(&lines->scratch, STYLE_PROBE, label_of(lines, schema));
		sink_text(&lines->scratch, schema->fields.count ? " " : "");
		pieces->span = take_piece(&lines->scratch);
		pieces->room = INDENT * INDENTED_LEVELS_MAX + TEXT_NUMBER_MAX +
			       pieces->span.length + COPY_BLOCK;
	}
	for (size_t i = 0; i < schema->fields.count; i++) {
		const char *name = schema->fields.items[i].name;

		sink_text(&lines->scratch, !i ? "" : lines->is_json ? "," : " ");
		if (lines->is_json)
			sink_json_string(&lines->scratch, name);
		else
			sink_styled(&lines->scratch, STYLE_FAINT, name);
		sink_text(&lines->scratch, lines->is_json ? ":" : "=");
		pieces->names[i] = take_piece(&lines->scratch);
		pieces->has_enum |= field_has_names(&schema->fields.items[i]) ||
				    schema->fields.items[i].kind == FIELD_ELSEWHERE;
		pieces->room += pieces->names[i].length + COPY_BLOCK;
	}
	return pieces;
}

__attribute__((cold, noinline)) static void write_heading(struct lines *lines,
							  const struct hit *hit)
{
	char time[TIMESTAMP_MAX];

	lines->needs_heading = false;
	sink_style(lines->sink, STYLE_HEADING);
	sink_printf(
		lines->sink, "%-*s  ",
		(int)(timestamps_text(time, lines->setup.timestamps, hit->record->time_ns) - time),
		"TIME");
	if (lines->question_width)
		sink_printf(lines->sink, "%-*s  ", (int)lines->question_width, "QUESTION");
	if (has_comm_column(lines))
		sink_printf(lines->sink, "%-*s  ", (int)lines->widths.comm, "COMM");
	sink_printf(lines->sink, "%-*s  ", (int)lines->widths.pid, "PID");
	if (lines->has_only_trees)
		sink_printf(lines->sink, "%-*s  ", (int)lines->widths.pid, "TID");
	if (has_probe_column(lines))
		sink_printf(lines->sink, "%-*s  ", (int)lines->widths.probe, "PROBE");
	sink_text(lines->sink, lines->has_spans ? "DURATION   " : "");
	sink_text(lines->sink, lines->has_only_trees ? "SPAN" : "ARGS");
	sink_style(lines->sink, STYLE_PLAIN);
	sink_text(lines->sink, "\n");
}

static inline char *put_style(char *out, const struct lines *lines, enum style style)
{
	return lines->sink->has_colour ? stpcpy(out, sink_style_code(lines->sink, style)) : out;
}

static char *put_duration(char *out, const struct lines *lines, const struct hit *hit, bool is_last)
{
	char *start = put_style(out, lines, STYLE_AMOUNT), *end = text_duration(start, hit->value);
	size_t spaces = is_last ? 0 : MAX(DURATION_WIDTH + 2 - (end - start), 1);

	out = put_style(end, lines, STYLE_PLAIN);
	memset(out, ' ', DURATION_WIDTH + 2);
	return out + spaces;
}

// Deep recursion would push the text off the screen, so there a number gives the depth.
static char *put_indentation(char *out, size_t depth)
{
	size_t spaces = INDENT * MIN(depth, INDENTED_LEVELS_MAX);

	out = (char *)memset(out, ' ', spaces) + spaces;
	if (depth <= INDENTED_LEVELS_MAX)
		return out;
	return text_literal(text_u64(text_literal(out, "["), depth), "] ");
}

static char *put_text(char *out, const struct lines *lines, const struct hit *hit,
		      const struct piece *origin, const struct schema_pieces *pieces,
		      const struct tree_place *place)
{
	out = put_style(out, lines, STYLE_FAINT);
	out = put_piece(timestamps_text(out, lines->setup.timestamps, hit->record->time_ns),
			origin);
	if (hit->schema->has_value) {
		out = put_duration(out, lines, hit, !place && !hit->schema->fields.count);
		if (place)
			out = put_piece(put_indentation(out, place->depth), &pieces->span);
	}
	for (size_t i = 0; i < hit->schema->fields.count; i++)
		out = datum_text(put_piece(out, &pieces->names[i]), &hit->data[i], ESCAPE_QUOTED);
	return out;
}

static char *put_json_head(char *out, const struct lines *lines, const struct hit *hit,
			   const struct piece *origin)
{
	if (hit->schema->has_value)
		out = text_literal(
			text_u64(text_literal(out, "{\"type\":\"span\",\"duration_ns\":"),
				 hit->value),
			",\"time_ns\":");
	else
		out = text_literal(out, "{\"type\":\"hit\",\"time_ns\":");
	return put_piece(timestamps_json(out, lines->setup.timestamps, hit->record->time_ns),
			 origin);
}

static inline size_t room_for(const struct tuple *tuple, const struct schema_pieces *pieces)
{
	size_t room = 2 * pieces->room + TEXT_NUMBER_MAX;

	for (size_t i = 0; i < tuple->schema->fields.count; i++)
		room += datum_room(&tuple->data[i]);
	return room;
}

// The members that say more about the arguments of a hit, or about those of a span's END.
struct json_members {
	const char *raw_opening, *names, *truncated;
};

static const struct json_members of_args = { ",\"raw\":{", "names", "truncated" },
				 of_end = { ",\"end_raw\":{", "end_names", "end_truncated" };

static inline char *put_raw(char *out, const struct tuple *tuple,
			    const struct schema_pieces *pieces, const char *opening)
{
	bool is_first = true;

	for (size_t i = 0; i < tuple->schema->fields.count; i++) {
		bool has_comma = i && is_first;

		if (!tuple->data[i].is_guessed)
			continue;
		if (is_first)
			out = mempcpy(out, opening, strlen(opening));
		out = put_piece(out, &(struct piece){ pieces->names[i].text + has_comma,
						      pieces->names[i].length - has_comma });
		out = text_u64(out, tuple->data[i].number);
		is_first = false;
	}
	*out = '}';
	return out + !is_first;
}

// The object has been opened before `out`, and room_for is reserved after it.
__attribute__((always_inline)) static inline void
write_json_arguments(struct sink *sink, char *out, const struct hit *hit, const struct tuple *tuple,
		     const struct schema_pieces *pieces, const struct json_members *members)
{
	for (size_t i = 0; i < tuple->schema->fields.count; i++)
		out = datum_json(put_piece(out, &pieces->names[i]), &tuple->data[i]);
	*out++ = '}';
	sink->cursor = hit->has_guess ? put_raw(out, tuple, pieces, members->raw_opening) : out;
	if (hit->has_cut || tuple->stack || pieces->has_enum) {
		json_names(sink, tuple, members->names);
		json_hit_truncated(sink, tuple, members->truncated);
	}
}

static void write_json_span(struct lines *lines, const struct hit *hit,
			    const struct tree_place *place)
{
	struct tuple end = hit_end_tuple(hit);

	if (end.schema) {
		const struct schema_pieces *pieces = pieces_of(lines, end.schema);

		sink_text(lines->sink, ",\"end\":{");
		write_json_arguments(lines->sink, sink_reserve(lines->sink, room_for(&end, pieces)),
				     hit, &end, pieces, &of_end);
	}
	span_details_json(lines->sink, question_of(lines, hit->schema), hit, place);
}

void lines_write(struct lines *lines, const struct hit *hit, const struct tree_place *place)
{
	const struct schema_pieces *pieces = pieces_of(lines, hit->schema);
	struct sink *sink = lines->sink;
	const struct piece *origin = origin_of(lines, hit);
	struct tuple tuple = hit_tuple(hit);
	char *out;

	if (lines->needs_heading)
		write_heading(lines, hit);
	out = sink_reserve(sink, 8 * TEXT_NUMBER_MAX + TIMESTAMP_MAX + origin->length +
					 room_for(&tuple, pieces));
	if (lines->is_json) {
		write_json_arguments(sink, put_json_head(out, lines, hit, origin), hit, &tuple,
				     pieces, &of_args);
		if (hit->schema->has_value)
			write_json_span(lines, hit, place);
		if (hit->stack) {
			sink_text(sink, ",");
			json_stack(sink, hit->stack);
		}
		sink_text(sink, "}\n");
	} else {
		sink->cursor = put_text(out, lines, hit, origin, pieces, place);
		if (hit->schema->has_value)
			span_details_text(sink, question_of(lines, hit->schema), hit, place);
		else
			sink_text(sink, "\n");
		if (hit->stack)
			text_stack(sink, hit->stack);
	}
	sink_end_record(sink);
}

void lines_repeat_heading(struct lines *lines)
{
	lines->needs_heading = !lines->is_json;
}

void lines_free(struct lines *lines)
{
	if (!lines)
		return;
	forget_origins(lines);
	for (size_t i = 0; i < lines->pieces_count; i++) {
		for (size_t j = 0; lines->pieces[i] && j < FIELDS_MAX; j++)
			free(lines->pieces[i]->names[j].text);
		if (lines->pieces[i])
			free(lines->pieces[i]->span.text);
		free(lines->pieces[i]);
	}
	free(lines->pieces);
	sink_close(&lines->scratch);
	free(lines);
}
