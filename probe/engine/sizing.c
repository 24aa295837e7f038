#include "engine/sizing.h"

#include "plan/features.h"

#include <bpf/libbpf.h>
#include <sys/random.h>

enum {
	MIB = 1 << 20,
	CACHE_LINE = 64,
	// For handlers that are preempted or wait for a page while they hold a scratch. Under
	// thousands of busy threads a summary must stay exact, while a stream overruns its output
	// anyway.
	SPARE_SCRATCHES_MIN = 8,
	STREAM_SCRATCHES_BYTES = 7 * MIB / 2,
	SPARE_SCRATCHES = 1024,
	STACK_SPARE_SCRATCHES = 2048, // as more of a hit's time is spent in the handler
	SCRATCHES_BYTES_MAX = 96 * MIB,

	BUCKETS_FOR_EACH_KEY = 4,
	BUCKETS_MAX = 4096,
	// An empty table takes 16 bytes for each row that it has room for. Hits that find no room
	// are counted in user space, so many questions can do with less than their sum.
	SHARED_ROWS_MAX = 1 << 20,
};

static size_t field_size(uint32_t string_max)
{
	return sizeof(__u64) + sizeof(struct record_text) + RECORD_ALIGN(string_max);
}

// Whether its records have nothing but their header and value.
static bool is_bare(const struct question *question)
{
	return !features_most_fields(question) && !question->has_stack;
}

static size_t record_room(const struct question *question)
{
	size_t texts = MAX(features_most_fields(question), question->pair_key.root != NULL) +
		       features_compared_texts(question);
	// Past the fields go a record's value and key, a piece of a long key while that is hashed,
	// or the rest of a span's last piece.
	size_t room = sizeof(struct record) + texts * field_size(question->string_max) +
		      TEXT_PIECE + CACHE_LINE +
		      (question->has_stack ? sizeof(struct record_stack) + STACK_BYTES_MAX : 0);

	return roundup(room, CACHE_LINE);
}

// Stacks are large and come in bursts; a summary sends only its new keys.
static uint32_t ring_size(const struct question *question)
{
	if (question->has_stack)
		return 64 * MIB;
	return is_bare(question) && !question_streams(question) ? MIB : 16 * MIB;
}

static uint32_t table_rows(const struct question *question)
{
	if (question_streams(question))
		return 0;
	if (is_bare(question))
		return BUCKETS_MAX;
	return question->keys_max * (question_has_histograms(question) ? BUCKETS_FOR_EACH_KEY : 1);
}

static void make_room_for_spans(struct sizing *sizing, const struct question *question)
{
	struct settings *settings = &sizing->settings;
	bool has_key = question->pair_key.root;
	uint32_t pieces = has_key ? question->keys_max : question->keys_max / 4 + 1024;
	uint32_t first_piece = is_bare(question) ? sizeof(struct record) : SPAN_RECORD_MAX;

	sizing->span_pieces += pieces;
	settings->span_piece_size =
		MAX(settings->span_piece_size, settings->span_head_size + first_piece);
	if (!has_key)
		settings->span_depth_max = MIN(settings->span_depth_max, pieces / 4);
}

static void make_room_for(struct sizing *sizing, const struct question *question)
{
	struct settings *settings = &sizing->settings;
	uint32_t rows = table_rows(question);

	settings->string_max = MAX(settings->string_max, question->string_max);
	settings->record_room = MAX(settings->record_room, record_room(question));
	sizing->ring_size = MAX(sizing->ring_size, ring_size(question));
	sizing->table_rows =
		MAX(MAX(sizing->table_rows, rows), MIN(sizing->table_rows + rows, SHARED_ROWS_MAX));
	if (question->kind == QUESTION_LATENCY)
		make_room_for_spans(sizing, question);
}

static size_t spare_scratches(const struct settings *settings)
{
	uint16_t features = settings->features_of_any;
	size_t wanted = features & FEATURE_STACK ? STACK_SPARE_SCRATCHES : SPARE_SCRATCHES;
	size_t bytes = features & FEATURE_KEY ? SCRATCHES_BYTES_MAX : STREAM_SCRATCHES_BYTES;

	return MAX(SPARE_SCRATCHES_MIN, MIN(wanted, bytes / MAX(settings->record_room, 1)));
}

int sizing_for(struct sizing *sizing, const question_list *questions, bool swaps_tables)
{
	struct settings *settings = &sizing->settings;

	*sizing = (struct sizing){ .settings = { .question_count = questions->count,
						 .features_of_all = UINT16_MAX,
						 .span_piece_size = sizeof(__u64),
						 .span_depth_max = UINT32_MAX },
				   .swaps_tables = swaps_tables };
	vec_each(question, questions) {
		settings->features_of_any |= features_of(question);
		settings->features_of_all &= features_of(question);
	}
	settings->span_head_size = SPAN_HEAD(!(settings->features_of_any & FEATURE_PAIR_IN_THREAD));
	vec_each(question, questions)
		make_room_for(sizing, question);
	settings->scratch_count = libbpf_num_possible_cpus() + spare_scratches(settings);
	sizing->records_size = (size_t)settings->scratch_count * settings->record_room +
			       field_size(settings->string_max) + TEXT_PAGE;
	if (getrandom(settings->seeds, sizeof settings->seeds, GRND_INSECURE) < 0)
		return diag_errno("cannot get random numbers: %m");
	settings->seeds[0] |= 1;
	settings->seeds[1] |= 1;
	return 0;
}

static struct bpf_map *map_in(const struct bpf_object *object, const char *name)
{
	return bpf_object__find_map_by_name(object, name);
}

void sizing_apply(const struct sizing *sizing, struct bpf_object *object)
{
	const struct settings *settings = &sizing->settings;

	bpf_map__set_max_entries(map_in(object, "steps"), STEPS_MAX);
	bpf_map__set_max_entries(map_in(object, "scratches"), settings->scratch_count);
	bpf_map__set_max_entries(map_in(object, "counters"),
				 settings->scratch_count * settings->question_count);
	bpf_map__set_value_size(map_in(object, "records"), sizing->records_size);
	bpf_map__set_max_entries(map_in(object, "table_0"), sizing->table_rows ?: 1);
	bpf_map__set_max_entries(map_in(object, "table_1"),
				 sizing->swaps_tables && sizing->table_rows ? sizing->table_rows
									    : 1);
	bpf_map__set_max_entries(map_in(object, "front_rows"),
				 sizing->table_rows ? (1 + sizing->swaps_tables) * FRONT_ROWS : 1);
	bpf_map__set_max_entries(map_in(object, "spans"), sizing->span_pieces ?: 1);
	bpf_map__set_value_size(map_in(object, "spans"), settings->span_piece_size);
}
