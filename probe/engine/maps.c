#include "engine/maps.h"

#include "bpf/breakpoint.h"

#include <bpf/bpf.h>
#include <string.h>

enum {
	MIB = 1 << 20,
	// For handlers that are preempted or wait for a page while they hold a scratch. Under
	// thousands of busy threads a summary must stay exact, while a stream overruns its output
	// anyway.
	SPARE_SCRATCHES_MIN = 8,
	STREAM_SCRATCHES_BYTES = 7 * MIB / 2,
	RECORD_SCRATCHES_BYTES = 16 * MIB, // for as many, with longer strings
	SPARE_SCRATCHES = 1024,
	STACK_SPARE_SCRATCHES = 2048, // as more of a hit's time is spent in the handler
	SCRATCHES_BYTES_MAX = 96 * MIB,

	// With many CPUs each gets fewer front rows, as they all are cleared at the start.
	FRONT_ROWS_MIN = 512,
	ALL_FRONT_ROWS_MAX = 32768,

	CLOCKED_THREADS_MAX = 65536,
	ARMED_FILES_MAX = 8192,
	SAMPLED_PROCESSES_MAX = 4096,
	ALL_OWN_CHUNKS_MAX = 16384,
	PENDING_HOLDS_MAX = 512,
	RESTRICTIONS_BYTES = MIB / 8,
	RETURN_SITES_MAX = 16384,
	RETURN_REQUESTS_BYTES = MIB / 16,
	REPORTS_AT_ONCE_MAX = 1024,
};

static size_t spare_scratches(const struct settings *settings)
{
	uint32_t features = settings->features;
	size_t wanted = features & FEATURE_STACK ? STACK_SPARE_SCRATCHES : SPARE_SCRATCHES;
	size_t bytes = features & FEATURE_KEY	   ? SCRATCHES_BYTES_MAX
		       : features & FEATURE_RECORD ? RECORD_SCRATCHES_BYTES
						   : STREAM_SCRATCHES_BYTES;

	return MAX(SPARE_SCRATCHES_MIN, MIN(wanted, bytes / MAX(settings->record_room, 1)));
}

void maps_complete_sizing(struct sizing *sizing)
{
	struct settings *settings = &sizing->settings;
	size_t cpu_count = libbpf_num_possible_cpus(), pairing_count = 0;

	settings->scratch_count = cpu_count + spare_scratches(settings);
	settings->front_count = sizing->table_rows ? cpu_count : 0;
	while (settings->front_rows > FRONT_ROWS_MIN &&
	       cpu_count * settings->front_rows > ALL_FRONT_ROWS_MAX)
		settings->front_rows /= 2;
	for (size_t i = 0; i < settings->question_count; i++)
		pairing_count += sizing->questions[i].span_pieces > 0;
	settings->has_many_span_maps = pairing_count > 1;
}

static struct bpf_map *map_in(const struct bpf_object *object, const char *name)
{
	return bpf_object__find_map_by_name(object, name);
}

// The size of the map `spans`, which serves a run in which just one question pairs.
static uint32_t lone_span_pieces(const struct sizing *sizing)
{
	uint32_t pieces = 0;

	for (size_t i = 0; i < sizing->settings.question_count; i++)
		pieces += sizing->questions[i].span_pieces;
	return sizing->settings.has_many_span_maps ? 0 : pieces;
}

void maps_set_sizes(struct bpf_object *object, const struct sizing *sizing)
{
	const struct settings *settings = &sizing->settings;
	const struct {
		const char *name;
		uint32_t entries, value_size;
	} sizes[] = {
		{ "scratches", settings->scratch_count, 0 },
		{ "counters", settings->scratch_count * settings->question_count, 0 },
		{ "kept_constants", libbpf_num_possible_cpus(), 0 },
		{ "records", 1, sizing_records_size(sizing) },
		{ "table_0", sizing->table_rows, 0 },
		{ "table_1", settings->swaps_tables ? sizing->table_rows : 0, 0 },
		{ "front_rows", sizing_front_row_count(sizing), 0 },
		{ "spans", lone_span_pieces(sizing), settings->span_piece_size },
		{ "span_maps", settings->question_count, 0 },
		{ "thread_clocks", settings->features & FEATURE_CPU ? CLOCKED_THREADS_MAX : 0, 0 },
		{ "sleep_records",
		  settings->features & FEATURE_SLEEPS ? libbpf_num_possible_cpus() : 0, 0 },
		{ "pid_sets", settings->scope == SCOPE_EVERYONE ? 0 : PID_SET_COUNT * PIDS_MAX / 64,
		  0 },
		{ "last_reports", REPORTS_AT_ONCE_MAX, 0 },
		{ "task_events", libbpf_num_possible_cpus(), 0 },
		{ "doorbells", libbpf_num_possible_cpus(), 0 },
		{ "armed_files", ARMED_FILES_MAX, 0 },
		{ "code_samples", SAMPLED_PROCESSES_MAX, 0 },
		{ "pending_holds", PENDING_HOLDS_MAX, 0 },
		{ "seen_forks", settings->preempts_hooks ? PENDING_HOLDS_MAX : 0, 0 },
		{ "return_sites", settings->features & FEATURE_CALLS ? RETURN_SITES_MAX : 0, 0 },
		{ "return_requests",
		  settings->features & FEATURE_CALLS ? RETURN_REQUESTS_BYTES : getpagesize(), 0 },
		{ "own_pages", settings->is_in_process ? ALL_OWN_CHUNKS_MAX : 0, 0 },
		{ "restrictions", RESTRICTIONS_BYTES, 0 },
		{ "fingerprints", FINGERPRINT_FILTER_BITS / 64, 0 },
	};

	for (size_t i = 0; i < LENGTH(sizes); i++) {
		struct bpf_map *map = map_in(object, sizes[i].name);

		if (map)
			bpf_map__set_max_entries(map, sizes[i].entries ?: 1);
		if (map && sizes[i].value_size)
			bpf_map__set_value_size(map, sizes[i].value_size);
	}
}

// Returns a descriptor. `inner` is the model for the elements of a map of maps.
static int create_like(const struct bpf_map *map, uint32_t entries, const struct bpf_map *inner)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = bpf_map__map_flags(map),
		    .inner_map_fd = inner ? bpf_map__fd(inner) : 0);

	return bpf_map_create(bpf_map__type(map), bpf_map__name(map), bpf_map__key_size(map),
			      bpf_map__value_size(map), entries, &options);
}

static int make_map(struct bpf_map *map, const struct bpf_map *inner)
{
	AUTO_CLOSE int fd = create_like(map, bpf_map__max_entries(map), inner);

	return fd < 0 ? fd : bpf_map__reuse_fd(map, fd);
}

int maps_make(struct bpf_object *object)
{
	struct bpf_map *map, *span_maps = map_in(object, "span_maps");
	int error = 0;

	bpf_object__for_each_map(map, object)
		if (!error && map != map_in(object, SETTINGS_MAP) &&
		    map != map_in(object, "ring") && map != span_maps)
			error = make_map(map, NULL);
	return error ?: make_map(span_maps, map_in(object, "spans"));
}

// An update of a map of maps waits for a grace period, so they go in as one batch.
int maps_make_span_maps(struct bpf_object *object, const struct sizing *sizing)
{
	uint32_t questions[QUESTIONS_MAX], count = 0;
	int fds[QUESTIONS_MAX], error = 0;

	if (!sizing->settings.has_many_span_maps)
		return 0;
	for (uint32_t i = 0; i < sizing->settings.question_count && !error; i++) {
		if (!sizing->questions[i].span_pieces)
			continue;
		fds[count] = create_like(map_in(object, "spans"), sizing->questions[i].span_pieces,
					 NULL);
		if (!(error = MIN(fds[count], 0)))
			questions[count++] = i;
	}
	if (!error)
		error = bpf_map_update_batch(bpf_map__fd(map_in(object, "span_maps")), questions,
					     fds, &(uint32_t){ count }, NULL);
	while (count)
		close(fds[--count]);
	return error;
}
