#include "output/perfetto.h"

#include "bpf/control.h"
#include "common/hash.h"

enum { THREADS_REMEMBERED = 1 << 16, LANES_MAX = 500 };

// Slices on one track must nest. Spans paired by key need not, so those that overlap go to further
// tracks, whose ids lie above all real ones.
struct thread {
	uint32_t tid;
	VEC(uint64_t) lane_ends;
	UT_hash_handle hh;
};

struct perfetto {
	const question_list *questions;
	struct sink *sink;
	struct thread *threads;
};

struct perfetto *perfetto_new(const question_list *questions, struct sink *sink)
{
	// Every event can then start with a comma.
	sink_text(
		sink,
		"{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"
		"{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":0,\"args\":{\"name\":\"kernel\"}}");
	return xmemdup(&(struct perfetto){ questions, sink, NULL }, sizeof(struct perfetto));
}

static void write_name(struct sink *sink, const char *what, const struct record *record,
		       uint32_t track)
{
	sink_printf(sink,
		    ",\n{\"ph\":\"M\",\"name\":\"%s\",\"pid\":%u,\"tid\":%u,\"args\":{\"name\":\"",
		    what, record->pid, track);
	sink_escaped(sink, record->comm, strnlen(record->comm, sizeof record->comm), ESCAPE_JSON);
	sink_text(sink, "\"}}");
}

static void free_thread(struct thread *thread)
{
	vec_free(&thread->lane_ends);
	free(thread);
}

static uint32_t track_of(struct perfetto *perfetto, const struct hit *hit)
{
	const struct record *record = hit->record;
	struct thread *thread;
	// The spans of two questions need not nest either.
	bool may_overlap = hit->schema->has_value && (perfetto->questions->count > 1 ||
						      perfetto->questions->items->pair_key.root);
	uint32_t lane = 0;

	HASH_FIND_INT(perfetto->threads, &record->tid, thread);
	if (!thread) {
		if (HASH_COUNT(perfetto->threads) == THREADS_REMEMBERED)
			HASH_FREE_ALL(perfetto->threads, free_thread);
		thread = xcalloc(1, sizeof *thread);
		thread->tid = record->tid;
		HASH_ADD_INT(perfetto->threads, tid, thread);
		if (record->tid == record->pid)
			write_name(perfetto->sink, "process_name", record, record->tid);
	}
	while (may_overlap && lane < MIN(thread->lane_ends.count, LANES_MAX) &&
	       thread->lane_ends.items[lane] > record->time_ns)
		lane++;
	if (lane == thread->lane_ends.count) {
		vec_push(&thread->lane_ends, 0);
		write_name(perfetto->sink, "thread_name", record, record->tid + lane * PIDS_MAX);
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

void perfetto_write(struct perfetto *perfetto, const struct hit *hit)
{
	uint32_t track = track_of(perfetto, hit);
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
	sink_u64(sink, hit->record->pid);
	sink_text(sink, ",\"tid\":");
	sink_u64(sink, track);
	sink_text(sink, ",\"cat\":");
	sink_json_string(sink, hit->schema->provider);
	sink_text(sink, ",\"name\":");
	sink_json_string(sink, hit->schema->name);
	json_question(sink, &perfetto->questions->items[hit->schema->question]);
	sink_text(sink, ",\"args\":{");
	json_members(sink, &tuple);
	json_truncated(sink, &tuple);
	sink_text(sink, "}}");
	sink_end_record(sink);
}

void perfetto_free(struct perfetto *perfetto)
{
	if (!perfetto)
		return;
	sink_text(perfetto->sink, "\n]}\n");
	HASH_FREE_ALL(perfetto->threads, free_thread);
	free(perfetto);
}
