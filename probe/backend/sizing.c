#include "backend/sizing.h"

#include "plan/features.h"
#include "record/schema.h"

#include <sys/random.h>

enum {
	MIB = 1 << 20,
	CACHE_LINE = 64,
	// Each doubling delays the start by milliseconds, and user space counts what finds no room.
	BUCKETS_FOR_EACH_KEY = 2,
	BUCKETS_MAX = 4096,
	// An empty table takes 16 bytes for each row that it has room for. Hits that find no room
	// are counted in user space, so many questions can do with less than their sum.
	SHARED_ROWS_MAX = 1 << 20,
};

static size_t field_size(uint32_t string_max)
{
	return sizeof(__u64) + sizeof(struct record_text) + RECORD_ALIGN(string_max);
}

// Its records may also have a value.
static bool has_only_header(const struct question *question)
{
	return !features_most_fields(question) && !question->has_stack;
}

static size_t record_room(const struct question *question)
{
	size_t texts = MAX(features_most_fields(question), question->pair_key.root != NULL) +
		       features_compared_texts(question);
	// END and the outer span have headers of their own. Past the fields go a record's value,
	// extras and key, a piece of a long key while that is hashed, or the rest of a span's last
	// piece.
	size_t room = (1 + question->spans.count) * sizeof(struct record) +
		      texts * field_size(MAX(question->string_max, FIELD_PARTS_ROOM)) + TEXT_PIECE +
		      CACHE_LINE +
		      (question->has_stack ? sizeof(struct record_stack) + STACK_BYTES_MAX : 0);

	if (features_of(question) & FEATURE_SHAPE)
		room += question->string_max + SHAPE_ROOM;
	return roundup(room, CACHE_LINE);
}

// Stacks are large and come in bursts; a summary sends only its new keys.
static uint32_t ring_size(const struct question *question)
{
	if (question_has_stacks(question))
		return 64 * MIB;
	if (question_streams(question) || question->has_call_paths)
		return 16 * MIB;
	return has_only_header(question) ? MIB : 16 * MIB;
}

static uint32_t table_rows(const struct question *question)
{
	if (question_streams(question))
		return 0;
	if (has_only_header(question))
		return BUCKETS_MAX;
	return question->keys_max *
	       ((question_has_histograms(question) ? BUCKETS_FOR_EACH_KEY : 1) +
		question->more_sums.count);
}

static void make_room_for_spans(struct settings *settings, struct question_sizing *own,
				const struct question *question)
{
	uint32_t first_piece = has_only_header(question)
				       ? (1 + question->has_context) * sizeof(struct record)
				       : SPAN_RECORD_MAX;

	own->span_pieces =
		question->pair_key.root ? question->keys_max : question->keys_max / 4 + 1024;
	own->span_depth_max = own->span_pieces / 4;
	settings->span_piece_size =
		MAX(settings->span_piece_size, settings->span_head_size + first_piece);
}

static void make_room_for(struct settings *settings, struct question_sizing *own,
			  const struct question *question)
{
	settings->string_max = MAX(settings->string_max, question->string_max);
	settings->record_room = MAX(settings->record_room, record_room(question));
	settings->ring_size = MAX(settings->ring_size, ring_size(question));
	own->table_rows = table_rows(question);
	// The calls that are remembered are kept among the spans.
	if ((question->spans.count && !question->is_recorded) ||
	    question_uses_source(question, SOURCE_FUNCTION))
		make_room_for_spans(settings, own, question);
}

// The rows of all questions, if none gets more than `most`.
static uint64_t rows_in_all(const struct sizing *sizing, uint32_t most)
{
	uint64_t rows = 0;

	for (size_t i = 0; i < sizing->settings.question_count; i++)
		rows += MIN(sizing->questions[i].table_rows, most);
	return rows;
}

// If the questions want too many rows, those that want most get fewer.
static void share_table(struct sizing *sizing)
{
	uint32_t most = 0, room;

	for (size_t i = 0; i < sizing->settings.question_count; i++)
		most = MAX(most, sizing->questions[i].table_rows);
	room = MAX(most, SHARED_ROWS_MAX);
	while (rows_in_all(sizing, most) > room)
		most -= most / 16;
	for (size_t i = 0; i < sizing->settings.question_count; i++)
		sizing->questions[i].table_rows = MIN(sizing->questions[i].table_rows, most);
	sizing->table_rows = rows_in_all(sizing, most);
	sizing->settings.front_count = sizing->table_rows > 0;
	sizing->settings.front_rows = FRONT_ROWS_MAX;
}

static uint32_t span_head_size(const struct settings *settings)
{
	if (settings->features & FEATURE_PARTS)
		return offsetof(struct span, parts) +
		       settings->part_count * sizeof(struct part_total);
	if (settings->features & FEATURE_CARRIED)
		return offsetof(struct span, parts);
	if (settings->features & FEATURE_CPU)
		return offsetof(struct span, carried);
	if (settings->features & FEATURE_NESTING)
		return offsetof(struct span, off_cpu);
	return settings->features & FEATURE_PAIR_IN_THREAD ? offsetof(struct span, nesting)
							   : offsetof(struct span, place);
}

int sizing_for(struct sizing *sizing, const question_list *questions, bool swaps_tables)
{
	struct settings *settings = &sizing->settings;

	*sizing = (struct sizing){ .settings = { .question_count = questions->count,
						 .scratch_count = 1,
						 .span_piece_size = sizeof(__u64),
						 .swaps_tables = swaps_tables } };
	vec_each(question, questions) {
		settings->features |= features_of(question);
		settings->part_count = MAX(settings->part_count, question->part_count);
	}
	settings->span_head_size = span_head_size(settings);
	for (size_t i = 0; i < questions->count; i++)
		make_room_for(settings, &sizing->questions[i], &questions->items[i]);
	share_table(sizing);
	if (questions->count > 1) // bpf/machine/emit.h says how they share it
		settings->ring_size *= 2;
	if (getrandom(settings->seeds, sizeof settings->seeds, GRND_INSECURE) < 0)
		return diag_errno("cannot get random numbers: %m");
	settings->seeds[0] |= 1;
	settings->seeds[1] |= 1;
	return 0;
}

void sizing_allow_any_arguments(struct sizing *sizing)
{
	// A span shows those of its START and its END.
	sizing->settings.record_room += roundup(
		field_size(MAX(sizing->settings.string_max, FIELD_PARTS_ROOM)) * FIELDS_MAX * 2,
		CACHE_LINE);
}

size_t sizing_front_row_count(const struct sizing *sizing)
{
	const struct settings *settings = &sizing->settings;

	return (size_t)(1 + settings->swaps_tables) * settings->front_count * settings->front_rows;
}

size_t sizing_records_size(const struct sizing *sizing)
{
	const struct settings *settings = &sizing->settings;

	return (size_t)settings->scratch_count * settings->record_room +
	       field_size(settings->string_max) + TEXT_PAGE;
}
