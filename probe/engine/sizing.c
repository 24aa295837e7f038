#include "engine/sizing.h"

#include <bpf/libbpf.h>
#include <sys/random.h>

enum {
	MIB = 1 << 20,
	CACHE_LINE = 64,
	// For handlers that are preempted or wait for a page while they hold a slot. Under
	// thousands of busy threads a summary must stay exact, while a stream overruns its output
	// anyway.
	SPARE_SLOTS_MIN = 8,
	STREAM_SLOTS_BYTES = 7 * MIB / 2,
	SPARE_SLOTS = 1024,
	STACK_SPARE_SLOTS = 2048, // as more of a hit's time is spent in the handler
	SLOTS_BYTES_MAX = 96 * MIB,

	BUCKETS_FOR_EACH_KEY = 4,
	BUCKETS_MAX = 4096,
};

static size_t most_fields(const struct query *query)
{
	if (query->fields.count || !query_streams(query))
		return query->fields.count;
	return query_has_source(query, true) ? FIELDS_MAX : USDT_OPERANDS_MAX;
}

static size_t compared_texts(const struct query *query)
{
	const struct node *others[] = { query->filter.root, query->value.root,
					query->pair_key.root };
	size_t most = 0;

	vec_each(field, &query->fields)
		most = MAX(most, expression_compared_texts(field->root));
	for (size_t i = 0; i < LENGTH(others); i++)
		most = MAX(most, expression_compared_texts(others[i]));
	return most;
}

static size_t spare_slots(const struct query *query, size_t record_room)
{
	size_t wanted = query->has_stack ? STACK_SPARE_SLOTS : SPARE_SLOTS;
	size_t bytes = query_streams(query) ? STREAM_SLOTS_BYTES : SLOTS_BYTES_MAX;

	return MAX(SPARE_SLOTS_MIN, MIN(wanted, bytes / record_room));
}

static void size_records(struct sizing *sizing, const struct query *query)
{
	struct settings *settings = &sizing->settings;
	size_t field_size =
		sizeof(__u64) + sizeof(struct record_text) + RECORD_ALIGN(query->string_max);
	size_t texts = MAX(most_fields(query), settings->pairs_by_key) + compared_texts(query);
	// Past the fields go a record's value and key, a piece of a long key while that is hashed,
	// or the rest of a span's last piece.
	size_t room = sizeof(struct record) + texts * field_size + TEXT_PIECE + CACHE_LINE +
		      (query->has_stack ? sizeof(struct record_stack) + STACK_BYTES_MAX : 0);

	room = settings->record_room = roundup(room, CACHE_LINE);
	settings->slot_count = libbpf_num_possible_cpus() + spare_slots(query, room);
	sizing->records_size = settings->slot_count * room + field_size + TEXT_PAGE;
	// Stacks are large and come in bursts; a summary sends only its new keys.
	sizing->ring_size = query->has_stack				 ? 64 * MIB
			    : most_fields(query) || query_streams(query) ? 16 * MIB
									 : MIB;
}

static void size_tables(struct sizing *sizing, const struct query *query)
{
	struct settings *settings = &sizing->settings;
	bool is_bare = !most_fields(query) && !query->has_stack;

	sizing->table_rows = settings->action == ACTION_STREAM ? 1 : BUCKETS_MAX;
	if (settings->action != ACTION_STREAM && !is_bare)
		sizing->table_rows = query->keys_max;
	if (settings->action == ACTION_HISTOGRAM && !is_bare)
		sizing->table_rows *= BUCKETS_FOR_EACH_KEY;
	settings->span_piece_size = SPAN_HEAD(settings->pairs_by_key) +
				    (is_bare ? sizeof(struct record) : SPAN_RECORD_MAX);
	sizing->span_pieces = !settings->pairs	       ? 1
			      : settings->pairs_by_key ? query->keys_max
						       : query->keys_max / 4 + 1024;
	settings->span_depth_max = sizing->span_pieces / 4;
}

int sizing_for(struct sizing *sizing, const struct query *query)
{
	struct settings *settings = &sizing->settings;

	*settings = (struct settings){
		.limit = query->limit,
		.over_ns = query->over_ns,
		.string_max = query->string_max,
		.action = query_streams(query)		? ACTION_STREAM
			  : query_has_histograms(query) ? ACTION_HISTOGRAM
							: ACTION_COUNT,
		.has_key = !query_streams(query),
		.has_value = query_has_value(query),
		.has_stack = query->has_stack,
		.has_expressions = query->filter.root || query->value.root ||
				   query->pair_key.root || query->fields.count,
		.compares_texts = compared_texts(query) > 0,
		.guesses = !query->is_raw && most_fields(query),
		.pairs = query->command == COMMAND_LATENCY,
		.pairs_by_key = query->pair_key.root != NULL,
		// An id or a pointer means something only in its own process, unlike the kernel's.
		.keys_by_process = !query_has_source(query, true),
	};
	if (getrandom(settings->seeds, sizeof settings->seeds, GRND_INSECURE) < 0)
		return diag_fail("cannot get random numbers: %m");
	settings->seeds[0] |= 1;
	settings->seeds[1] |= 1;
	size_records(sizing, query);
	size_tables(sizing, query);
	sizing->swaps_tables = query->interval_ns;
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
	bpf_map__set_max_entries(map_in(object, "slots"), settings->slot_count);
	bpf_map__set_value_size(map_in(object, "records"), sizing->records_size);
	bpf_map__set_max_entries(map_in(object, "table_0"), sizing->table_rows);
	bpf_map__set_max_entries(map_in(object, "table_1"),
				 sizing->swaps_tables ? sizing->table_rows : 1);
	bpf_map__set_max_entries(map_in(object, "front_rows"),
				 settings->has_key ? (1 + sizing->swaps_tables) * FRONT_ROWS : 1);
	bpf_map__set_max_entries(map_in(object, "spans"), sizing->span_pieces);
	bpf_map__set_value_size(map_in(object, "spans"), settings->span_piece_size);
}
