// The stub's code, and the sizes of a run's windows.
#include "common/clock.h"
#include "common/embed.h"
#include "stub/state.h"

#include <string.h>
#include <sys/sysinfo.h>

EMBED_FILE(injected_code, BUILD_DIR "/stub.bin");

enum {
	MIB = 1 << 20,
	// A thread that is preempted in a hit keeps its slot, so there are many.
	RECORDS_BYTES_MAX = 48 * MIB,
	SLOTS_MIN = 64,
	FRONT_SLOTS_MIN = 8,
	FRONT_SLOTS_MAX = 128,
};

struct stub_code stub_code(void)
{
	return (struct stub_code){ injected_code_start,
				   (uintptr_t)injected_code_end - (uintptr_t)injected_code_start,
				   0 };
}

// The process may have put something else there.
void stub_forbid_calls(int memory_fd, uint64_t code_address)
{
	const uint8_t short_jump = 0xeb;
	char found[STUB_CALL_OFFSET + 2];

	if (pread(memory_fd, found, sizeof found, (off_t)code_address) == sizeof found &&
	    !memcmp(found, stub_code().bytes, sizeof found) &&
	    pwrite(memory_fd, &short_jump, 1, (off_t)code_address + STUB_CALL_OFFSET) < 0)
		diag_note("cannot write to a traced process: %m");
}

static void choose_sizes(struct stubs *stubs)
{
	struct settings *settings = &stubs->sizing.settings;

	stubs->sizing = *stubs->uprobes->sizing;
	settings->scratch_count =
		MAX(SLOTS_MIN, MIN(SLOTS_MAX, RECORDS_BYTES_MAX / settings->record_room));
	settings->ring_size = MIN(settings->ring_size, SLOTS_MAX * CHUNK_SIZE);
	settings->front_count = MIN(MIN(FRONT_SLOTS_MIN + get_nprocs(), FRONT_SLOTS_MAX),
				    (int)settings->scratch_count);
	settings->front_rows = stubs->sizing.table_rows ? FRONT_ROWS_MAX : GROUP_ROWS;
	// What is left of the kernel's settings is none of the process's business.
	settings->own_pid = settings->pid_namespace = 0;
	settings->offsets = (struct kernel_offsets){ 0 };
}

// Returns its offset.
static uint64_t add_part(struct stubs *stubs, size_t size)
{
	size_t start = roundup(stubs->window_size, STUB_PAGE);

	stubs->window_size = roundup(start + size, STUB_PAGE);
	return start;
}

static void add_span_table(struct stubs *stubs, size_t question)
{
	// Half empty, as keys do not spread evenly.
	size_t far = howmany(2UL * stubs->sizing.questions[question].span_pieces, SPAN_WAYS);
	size_t way_size = sizeof(uint32_t) + span_entry_size(&stubs->sizing.settings);

	stubs->layout.spans[question].far_buckets = far;
	stubs->layout.spans[question].table = add_part(
		stubs, sizeof(struct span_table) + (NEAR_BUCKETS + far) * SPAN_WAYS * way_size);
}

static void lay_out(struct stubs *stubs)
{
	const struct settings *settings = &stubs->sizing.settings;
	struct window_layout *layout = &stubs->layout;
	size_t slots = settings->scratch_count;
	size_t rows;

	layout->shared_rows = GROUP_ROWS;
	while (layout->shared_rows < stubs->sizing.table_rows + stubs->sizing.table_rows / 2)
		layout->shared_rows *= 2;
	rows = first_shared_row(settings, layout, 1 + settings->swaps_tables);

	stubs->window_size = sizeof(struct window_memory);
	layout->counters =
		add_part(stubs, slots * settings->question_count * sizeof(struct counters));
	layout->records = add_part(stubs, sizing_records_size(&stubs->sizing));
	layout->touched_groups = add_part(stubs, rows / GROUP_ROWS);
	layout->rows = add_part(stubs, rows * sizeof(struct front_row));
	layout->first_own_chunk = 1 + settings->ring_size / CHUNK_SIZE;
	layout->chunk_count = layout->first_own_chunk + slots;
	layout->chunks = add_part(stubs, (size_t)layout->chunk_count * CHUNK_SIZE);
	for (size_t i = 0; i < settings->question_count; i++)
		if (stubs->sizing.questions[i].span_pieces)
			add_span_table(stubs, i);
}

struct stubs *stubs_new(struct backend *uprobes, const struct plan *plan, bool follows)
{
	struct stubs *stubs = xcalloc(1, sizeof *stubs);
	struct timespec resolution = { 0 };

	clock_getres(CLOCK_MONOTONIC, &resolution);
	*stubs = (struct stubs){
		.backend = { .ops = &stubs_backend_ops,
			     .sizing = uprobes->sizing,
			     .control = uprobes->control },
		.uprobes = uprobes,
		.plan = plan,
		.follows = follows,
		.has_fine_clock = resolution.tv_nsec == 1,
		.run_tag = arc4random() | 1,
		.start_ns = clock_now_ns(),
		.fixed_layouts = xcalloc(UINT16_MAX + 1, sizeof(struct fixed_layout)),
		.section_kinds = xcalloc(UINT16_MAX + 1, 1),
		.bare_sizes = xcalloc(UINT16_MAX + 1, sizeof(uint16_t)),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.robust_list = { .list.next = &stubs->robust_list.list,
				 .futex_offset = sizeof(struct robust_list) },
	};
	for (size_t i = 0; i < plan->questions->count; i++)
		stubs->question_obstacles[i] =
			stub_question_obstacle(&stubs->plan->questions->items[i]);
	permit_times_choose(stubs);
	choose_sizes(stubs);
	lay_out(stubs);
	stubs->entry = xcalloc(1, ENTRY_ROOM(stubs->sizing.settings.record_room));
	return stubs;
}

struct backend *stubs_backend(struct stubs *stubs)
{
	return &stubs->backend;
}

size_t stubs_window_size(const struct stubs *stubs)
{
	return stubs->window_size;
}

uint32_t stubs_run_tag(const struct stubs *stubs)
{
	return stubs->run_tag;
}

void stubs_free(struct stubs *stubs)
{
	if (!stubs)
		return;
	vec_each(window, &stubs->added)
		window_free(stubs, *window);
	vec_each(window, &stubs->windows)
		window_free(stubs, *window);
	vec_free(&stubs->added);
	vec_free(&stubs->windows);
	vec_free(&stubs->cursors);
	vec_free(&stubs->turns);
	vec_free(&stubs->left_rows);
	free(stubs->queue.bytes);
	free(stubs->entry);
	free(stubs->fixed_layouts);
	free(stubs->section_kinds);
	free(stubs->bare_sizes);
	free(stubs);
}
