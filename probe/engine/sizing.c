#include "engine/sizing.h"

#include <bpf/libbpf.h>
#include <sys/random.h>

enum {
	MIB = 1 << 20,
	// For handlers that are preempted or wait for a page while they hold a slot. Under
	// thousands of busy threads a summary must stay exact, while a stream overruns its output
	// anyway.
	SPARE_SLOTS_MIN = 8,
	SPARE_SLOTS_MAX = 2048,
	STREAM_SLOTS_BYTES = 7 * MIB / 2,
	SUMMARY_SLOTS = 1024, // with --stack, more of a hit's time is spent in the handler
	SLOTS_BYTES_MAX = 96 * MIB,

	BUCKETS_FOR_EACH_KEY = 4,
	BUCKETS_MAX = 4096,
	TEXTS_COMPARED_AT_ONCE = 2,
};

static size_t most_fields(const struct query *query)
{
	if (query->fields.count || !query_streams(query))
		return query->fields.count;
	return query_has_source(query, true) ? FIELDS_MAX : USDT_OPERANDS_MAX;
}

static bool compares_texts(const struct query *query)
{
	vec_each(field, &query->fields)
		if (expression_may_compare_texts(field->root))
			return true;
	return expression_may_compare_texts(query->filter.root) ||
	       expression_may_compare_texts(query->value.root) ||
	       expression_may_compare_texts(query->pair_key.root);
}

static size_t spare_slots_bytes(const struct query *query, size_t record_size)
{
	if (query_streams(query))
		return STREAM_SLOTS_BYTES;
	if (query->has_stack)
		return SLOTS_BYTES_MAX;
	return MIN(SUMMARY_SLOTS * record_size, SLOTS_BYTES_MAX);
}

static void size_records(struct sizing *sizing, const struct query *query)
{
	struct settings *settings = &sizing->settings;
	size_t field_size =
		sizeof(__u64) + sizeof(struct record_text) + RECORD_ALIGN(query->string_max);
	size_t texts = MAX(most_fields(query), settings->pairs_by_key) +
		       (compares_texts(query) ? TEXTS_COMPARED_AT_ONCE : 0);
	// Past the fields, a number is loaded or a piece of a long key is hashed.
	size_t scratch = sizeof(struct record_text) + TEXT_PIECE;

	settings->record_room =
		sizeof(struct record) + texts * field_size + scratch + sizeof(__u64) +
		sizeof(struct row_key) +
		(query->has_stack ? sizeof(struct record_stack) + STACK_BYTES_MAX : 0);
	sizing->record_size = RECORD_ALIGN(settings->record_room + MAX(field_size, TEXT_PAGE) + 64);
	settings->slot_count =
		libbpf_num_possible_cpus() +
		MAX(SPARE_SLOTS_MIN,
		    MIN(SPARE_SLOTS_MAX,
			spare_slots_bytes(query, sizing->record_size) / sizing->record_size));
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
	bpf_map__set_max_entries(map_in(object, "records"), settings->slot_count);
	bpf_map__set_value_size(map_in(object, "records"), sizing->record_size);
	bpf_map__set_max_entries(map_in(object, "ring"), sizing->ring_size);
	bpf_map__set_max_entries(map_in(object, "table_0"), sizing->table_rows);
	bpf_map__set_max_entries(map_in(object, "table_1"),
				 sizing->swaps_tables ? sizing->table_rows : 1);
	bpf_map__set_max_entries(map_in(object, "spans"), sizing->span_pieces);
	bpf_map__set_value_size(map_in(object, "spans"), settings->span_piece_size);
}
