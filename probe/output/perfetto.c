#include "output/perfetto.h"

#include "bpf/control.h"
#include "common/hash.h"
#include "output/extras.h"

#include <stdio.h>

enum { THREADS_REMEMBERED = 1 << 16, LANES_MAX = 500 - QUESTIONS_MAX };

// Slices on one track must nest. Spans paired by key need not, so those that overlap go to further
// tracks, whose ids lie above all real ones.
struct thread {
	uint32_t id; // as hit_thread gives it
	VEC(uint64_t) lane_ends;
	bool has_flow_track[QUESTIONS_MAX];
	UT_hash_handle hh;
};

struct perfetto {
	const question_list *questions;
	struct sink *sink;
	struct thread *threads;
	struct sink name; // of one slice
};

struct perfetto *perfetto_new(const question_list *questions, struct sink *sink)
{
	struct perfetto *perfetto = xcalloc(1, sizeof *perfetto);

	*perfetto = (struct perfetto){ .questions = questions, .sink = sink };
	sink_open_memory(&perfetto->name);
	// Every event can then start with a comma.
	sink_text(
		sink,
		"{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"
		"{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":0,\"args\":{\"name\":\"kernel\"}}");
	return perfetto;
}

// Perfetto tells threads apart by their pid and tid together.
static uint32_t process_of(const struct hit *hit)
{
	return id_in_recording(hit->schema->recording, hit->record->pid);
}

static void write_name(struct sink *sink, const char *what, const struct hit *hit, uint32_t track,
		       const char *name, size_t most)
{
	sink_printf(sink,
		    ",\n{\"ph\":\"M\",\"name\":\"%s\",\"pid\":%u,\"tid\":%u,\"args\":{\"name\":\"",
		    what, process_of(hit), track);
	sink_escaped(sink, name, strnlen(name, most), ESCAPE_JSON);
	sink_text(sink, "\"}}");
}

static void name_track(struct sink *sink, const struct hit *hit, uint32_t track)
{
	write_name(sink, "thread_name", hit, track, hit->record->comm, COMM_SIZE);
}

// Among merged recordings, only its name tells where a process ran, and its real pid.
static void name_process(struct sink *sink, const struct hit *hit)
{
	const struct record *record = hit->record;
	char name[128];

	if (hit->schema->host) {
		snprintf(name, sizeof name, "pid %u on %s", record->pid, hit->schema->host);
		write_name(sink, "process_name", hit, record->tid, name, sizeof name);
	} else if (record->tid == record->pid) {
		write_name(sink, "process_name", hit, record->tid, record->comm, COMM_SIZE);
	}
}

static void free_thread(struct thread *thread)
{
	vec_free(&thread->lane_ends);
	free(thread);
}

// The spans of one flow do nest, so among other questions they share a track of their own.
static uint32_t track_of_flow(struct perfetto *perfetto, struct thread *thread,
			      const struct hit *hit)
{
	uint8_t question = hit->schema->question;
	uint32_t track = hit->record->tid + (LANES_MAX + 1U + question) * PIDS_MAX;

	if (!thread->has_flow_track[question])
		name_track(perfetto->sink, hit, track);
	thread->has_flow_track[question] = true;
	return track;
}

static uint32_t track_of(struct perfetto *perfetto, const struct hit *hit)
{
	const struct record *record = hit->record;
	struct thread *thread;
	// The spans of two questions need not nest either.
	bool may_overlap = hit->schema->has_value && (perfetto->questions->count > 1 ||
						      perfetto->questions->items->pair_key.root);
	uint32_t id = hit_thread(hit), lane = 0;

	HASH_FIND_INT(perfetto->threads, &id, thread);
	if (!thread) {
		if (HASH_COUNT(perfetto->threads) == THREADS_REMEMBERED)
			HASH_FREE_ALL(perfetto->threads, free_thread);
		thread = xcalloc(1, sizeof *thread);
		thread->id = id;
		HASH_ADD_INT(perfetto->threads, id, thread);
		name_process(perfetto->sink, hit);
	}
	if (may_overlap && perfetto->questions->items[hit->schema->question].is_flow)
		return track_of_flow(perfetto, thread, hit);
	while (may_overlap && lane < MIN(thread->lane_ends.count, LANES_MAX) &&
	       thread->lane_ends.items[lane] > record->time_ns)
		lane++;
	if (lane == thread->lane_ends.count) {
		vec_push(&thread->lane_ends, 0);
		name_track(perfetto->sink, hit, record->tid + lane * PIDS_MAX);
	}
	if (hit->schema->has_value)
		thread->lane_ends.items[lane] = record->time_ns + hit->value;
	return record->tid + lane * PIDS_MAX;
}

static void write_microseconds(struct sink *sink, uint64_t ns)
{
	char *point = text_u64(sink_reserve(sink, 2 * TEXT_NUMBER_MAX), ns / 1000);

	sink->cursor = text_u64(point, 1000 + ns % 1000);
	*point = '.';
}

static bool has_text(const struct datum *datum)
{
	return datum->kind == FIELD_STRING && !datum->is_unknown && datum->length;
}

// What is being done says more than where it is written.
static int telling_rank(const char *argument)
{
	if (strstr(argument, "func") || strstr(argument, "method"))
		return 3;
	return strstr(argument, "file") || strstr(argument, "path") ? 1 : 2;
}

// The first of the best texts, or NULL if there is none.
static const struct datum *most_telling(const struct tuple *tuple)
{
	const struct datum *best = NULL;
	int best_rank = 0;

	for (size_t i = 0; i < tuple->schema->fields.count; i++) {
		int rank = has_text(&tuple->data[i])
				   ? telling_rank(tuple->schema->fields.items[i].name)
				   : 0;

		if (rank > best_rank) {
			best = &tuple->data[i];
			best_rank = rank;
		}
	}
	return best;
}

// A text speaks for itself, whereas a number needs its label.
static void join_values(struct sink *name, const struct tuple *tuple)
{
	for (size_t i = 0; i < tuple->schema->fields.count; i++) {
		const struct datum *datum = &tuple->data[i];

		if (datum->kind == FIELD_STRING && !has_text(datum))
			continue;
		sink_text(name, name->cursor > name->start ? " " : "");
		if (datum->kind == FIELD_STRING) {
			sink_bytes(name, datum->bytes, datum->length);
			continue;
		}
		sink_text(name, tuple->schema->fields.items[i].name);
		sink_text(name, "=");
		sink_datum(name, datum, ESCAPE_BARE);
	}
}

// Perfetto colours slices and adds them up by name. What has no better one has its span's or its
// probe's.
static void write_event_name(struct perfetto *perfetto, const struct tuple *tuple)
{
	const struct schema *schema = tuple->schema;
	const struct question *question = &perfetto->questions->items[schema->question];
	struct sink *name = &perfetto->name;
	const struct datum *argument;

	sink_clear(name);
	if (schema->has_value && question->fields.count)
		join_values(name, tuple);
	else if (schema->has_value && (argument = most_telling(tuple)))
		sink_bytes(name, argument->bytes, argument->length);
	if (name->cursor == name->start)
		sink_text(name, schema->span && !question->is_start_and_end ? schema->span
									    : schema->name);
	sink_text(perfetto->sink, ",\"name\":\"");
	sink_escaped(perfetto->sink, name->start, name->cursor - name->start, ESCAPE_JSON);
	sink_text(perfetto->sink, "\"");
}

void perfetto_write(struct perfetto *perfetto, const struct hit *hit)
{
	const struct question *question = &perfetto->questions->items[hit->schema->question];
	uint32_t track = track_of(perfetto, hit);
	__int128 extras[EXTRAS_MAX];
	struct tuple tuple = hit_tuple(hit);
	struct sink *sink = perfetto->sink;

	if (hit->schema->has_value) {
		sink_text(sink, ",\n{\"ph\":\"X\",\"dur\":");
		write_microseconds(sink, hit->value);
	} else {
		sink_text(sink, ",\n{\"ph\":\"i\",\"s\":\"t\"");
	}
	sink_text(sink, ",\"ts\":");
	write_microseconds(sink, hit->record->time_ns);
	sink_text(sink, ",\"pid\":");
	sink_u64(sink, process_of(hit));
	sink_text(sink, ",\"tid\":");
	sink_u64(sink, track);
	sink_text(sink, ",\"cat\":");
	sink_json_string(sink, hit->schema->has_value ? hit->schema->label : hit->schema->provider);
	write_event_name(perfetto, &tuple);
	json_question(sink, question);
	sink_text(sink, ",\"args\":{");
	json_members(sink, &tuple);
	json_truncated(sink, &tuple);
	extras_write_json_parts(sink, question, extras_of_span(hit, extras));
	sink_text(sink, "}}");
	sink_end_record(sink);
}

void perfetto_free(struct perfetto *perfetto)
{
	if (!perfetto)
		return;
	sink_text(perfetto->sink, "\n]}\n");
	HASH_FREE_ALL(perfetto->threads, free_thread);
	sink_close(&perfetto->name);
	free(perfetto);
}
