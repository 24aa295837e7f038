#include "output/lines.h"

#include "plan/plan.h"

enum {
	ORIGINS = 1024,
	COMM_WIDTH = 13,
	PID_WIDTH = 4,
	PROBE_WIDTH = 5,
	DURATION_WIDTH = 9,
	COPY_BLOCK = 32
};

// Text that is formatted once and copied for each hit, in whole blocks.
struct piece {
	char *text;
	size_t length;
};

// All that a line says of who fired which probe.
struct origin {
	uint32_t site, pid, tid;
	char comm[COMM_SIZE];
	struct piece piece;
};

struct site_pieces {
	size_t room; // for all of them
	struct piece names[FIELDS_MAX];
};

struct lines {
	struct sink *sink, scratch;
	bool is_json, is_span, has_heading;
	size_t comm_width, pid_width, probe_width;
	struct origin origins[ORIGINS];
	struct site_pieces **sites;
	size_t site_count;
};

struct lines *lines_new(const struct query *query, struct sink *sink)
{
	struct lines *lines = xcalloc(1, sizeof *lines);

	lines->sink = sink;
	lines->is_json = query->format == FORMAT_JSON;
	lines->is_span = query->command == COMMAND_LATENCY;
	lines->comm_width = COMM_WIDTH;
	lines->pid_width = PID_WIDTH;
	lines->probe_width = PROBE_WIDTH;
	lines->sites = xcalloc(SITES_MAX, sizeof *lines->sites);
	sink_open_memory(&lines->scratch);
	return lines;
}

static struct piece take_piece(struct sink *scratch)
{
	struct piece piece = { .length = scratch->cursor - scratch->start };

	piece.text = memcpy(xcalloc(1, piece.length + COPY_BLOCK), scratch->start, piece.length);
	scratch->cursor = scratch->start;
	return piece;
}

static inline char *put_piece(char *out, const struct piece *piece)
{
	for (size_t done = 0; done < piece->length; done += COPY_BLOCK)
		memcpy(out + done, piece->text + done, COPY_BLOCK);
	return out + piece->length;
}

// A column widens for good when a value does not fit.
static void add_cell(struct sink *sink, const char *text, size_t length, size_t *width)
{
	size_t before = sink->cursor - sink->start, used;

	sink_escaped(sink, text, length, ESCAPE_BARE);
	used = sink->cursor - sink->start - before;
	*width = MAX(*width, used);
	sink_printf(sink, "%*s", (int)(*width - used + 2), "");
}

static void describe_origin(struct lines *lines, const struct hit *hit)
{
	const struct record *record = hit->record;
	size_t comm_length = strnlen(record->comm, sizeof record->comm);
	struct sink *scratch = &lines->scratch;
	char pid[TEXT_NUMBER_MAX];

	if (lines->is_json) {
		sink_printf(scratch, ",\"pid\":%u,\"tid\":%u,\"comm\":\"", record->pid,
			    record->tid);
		sink_escaped(scratch, record->comm, comm_length, ESCAPE_JSON);
		sink_text(scratch, "\",\"provider\":");
		sink_json_string(scratch, hit->site->provider);
		sink_text(scratch, ",\"probe\":");
		sink_json_string(scratch, hit->site->name);
		sink_text(scratch, ",\"args\":{");
		return;
	}
	sink_text(scratch, "  ");
	add_cell(scratch, record->comm, comm_length, &lines->comm_width);
	add_cell(scratch, pid, text_u64(pid, record->pid) - pid, &lines->pid_width);
	add_cell(scratch, hit->site->label, strlen(hit->site->label), &lines->probe_width);
	while (!hit->site->fields.count && !lines->is_span && scratch->cursor[-1] == ' ')
		scratch->cursor--;
}

static const struct piece *origin_of(struct lines *lines, const struct hit *hit)
{
	const struct record *record = hit->record;
	struct origin *origin = &lines->origins[(record->tid + record->site * 61) % ORIGINS];

	if (origin->tid != record->tid || origin->site != record->site ||
	    origin->pid != record->pid ||
	    memcmp(origin->comm, record->comm, sizeof origin->comm) != 0 || !origin->piece.text) {
		free(origin->piece.text);
		describe_origin(lines, hit);
		*origin = (struct origin){ record->site, record->pid, record->tid,
					   .piece = take_piece(&lines->scratch) };
		memcpy(origin->comm, record->comm, sizeof origin->comm);
	}
	return &origin->piece;
}

static const struct site_pieces *pieces_of(struct lines *lines, const struct site *site)
{
	struct site_pieces *pieces = lines->sites[site->id];

	if (pieces)
		return pieces;
	pieces = lines->sites[site->id] = xcalloc(1, sizeof *pieces);
	lines->site_count = MAX(lines->site_count, site->id + 1);
	for (size_t i = 0; i < site->fields.count; i++) {
		const char *name = site->fields.items[i].name;

		sink_text(&lines->scratch, !i ? "" : lines->is_json ? "," : " ");
		if (lines->is_json)
			sink_json_string(&lines->scratch, name);
		else
			sink_escaped(&lines->scratch, name, strlen(name), ESCAPE_BARE);
		sink_text(&lines->scratch, lines->is_json ? ":" : "=");
		pieces->names[i] = take_piece(&lines->scratch);
		pieces->room += pieces->names[i].length + COPY_BLOCK;
	}
	return pieces;
}

static void write_heading(struct lines *lines, const struct hit *hit)
{
	char time[TEXT_NUMBER_MAX];

	lines->has_heading = true;
	sink_printf(lines->sink, "%-*s  %-*s  %-*s  %-*s  %sARGS\n",
		    (int)(text_seconds(time, hit->record->time_ns) - time), "TIME",
		    (int)lines->comm_width, "COMM", (int)lines->pid_width, "PID",
		    (int)lines->probe_width, "PROBE", lines->is_span ? "DURATION   " : "");
}

static char *put_text(char *out, const struct lines *lines, const struct hit *hit,
		      const struct piece *origin, const struct site_pieces *pieces)
{
	out = put_piece(text_seconds(out, hit->record->time_ns), origin);
	if (lines->is_span) {
		char *start = out;

		out = text_duration(out, hit->value);
		if (hit->site->fields.count)
			for (*out++ = ' '; out < start + DURATION_WIDTH + 2;)
				*out++ = ' ';
	}
	for (size_t i = 0; i < hit->site->fields.count; i++)
		out = datum_text(put_piece(out, &pieces->names[i]), &hit->data[i], ESCAPE_QUOTED);
	return out;
}

static char *put_json(char *out, const struct lines *lines, const struct hit *hit,
		      const struct piece *origin, const struct site_pieces *pieces)
{
	bool is_first = true;

	if (lines->is_span)
		out = text_literal(
			text_u64(text_literal(out, "{\"type\":\"span\",\"duration_ns\":"),
				 hit->value),
			",\"time_ns\":");
	else
		out = text_literal(out, "{\"type\":\"hit\",\"time_ns\":");
	out = put_piece(text_u64(out, hit->record->time_ns), origin);
	for (size_t i = 0; i < hit->site->fields.count; i++)
		out = datum_json(put_piece(out, &pieces->names[i]), &hit->data[i]);
	*out++ = '}';
	if (!hit->has_guess)
		return out;
	out = text_literal(out, ",\"raw\":{");
	for (size_t i = 0; i < hit->site->fields.count; i++) {
		bool has_comma = i && is_first;

		if (!hit->data[i].is_guessed)
			continue;
		out = put_piece(out, &(struct piece){ pieces->names[i].text + has_comma,
						      pieces->names[i].length - has_comma });
		out = text_u64(out, hit->data[i].number);
		is_first = false;
	}
	*out++ = '}';
	return out;
}

void lines_write(struct lines *lines, const struct hit *hit)
{
	const struct site_pieces *pieces = pieces_of(lines, hit->site);
	struct sink *sink = lines->sink;
	const struct piece *origin = origin_of(lines, hit);
	size_t room;

	if (!lines->has_heading && !lines->is_json)
		write_heading(lines, hit);
	room = 8 * TEXT_NUMBER_MAX + origin->length + 2 * pieces->room;
	for (size_t i = 0; i < hit->site->fields.count; i++)
		room += datum_room(&hit->data[i]);
	sink->cursor = (lines->is_json ? put_json : put_text)(sink_reserve(sink, room), lines, hit,
							      origin, pieces);
	if (lines->is_json && (hit->has_cut || hit->stack))
		json_hit_truncated(sink, hit);
	if (hit->stack) {
		sink_text(sink, lines->is_json ? "," : "");
		(lines->is_json ? json_stack : text_stack)(sink, hit->stack);
	}
	if (lines->is_json)
		sink_text(sink, "}");
	sink_text(sink, "\n");
	sink_end_record(sink);
}

void lines_free(struct lines *lines)
{
	if (!lines)
		return;
	for (size_t i = 0; i < ORIGINS; i++)
		free(lines->origins[i].piece.text);
	for (size_t i = 0; i < lines->site_count; i++) {
		for (size_t j = 0; lines->sites[i] && j < FIELDS_MAX; j++)
			free(lines->sites[i]->names[j].text);
		free(lines->sites[i]);
	}
	free(lines->sites);
	sink_close(&lines->scratch);
	free(lines);
}
