// Reads a window's rows and counters.
#include "plan/features.h"
#include "stub/state.h"

#include <string.h>

static uint64_t least_in_bucket(int bucket)
{
	int shift = MAX((bucket >> BUCKET_BITS) - 1, 0);

	return (uint64_t)(bucket - (shift << BUCKET_BITS)) << shift;
}

// A hit that was cut short may have counted itself before it has noted its value.
static void mend_extremes(struct row *row, int bucket)
{
	if (bucket_of(row->most) != bucket)
		row->most = bucket_of(row->least) == bucket ? row->least : least_in_bucket(bucket);
	if (bucket_of(row->least) != bucket || row->least > row->most)
		row->least = row->most;
}

static bool accept_row(const struct stubs *stubs, struct window *window, struct front_row *front)
{
	size_t index = front->key.question;
	int bucket = abs(front->key.bucket);
	const struct question *question;

	if (index >= stubs->plan->questions->count || !stubs->sizing.questions[index].table_rows ||
	    front->row.count > COUNT_MAX || front->row.sum_high > front->row.count)
		return false;
	question = &stubs->plan->questions->items[index];
	front->key.hash ^= window->salt;
	if (bucket >= BUCKET_FIRST_EXTRA)
		return bucket - BUCKET_FIRST_EXTRA < features_extra_count(question);
	if (bucket > (question_has_histograms(question) ? bucket_of(UINT64_MAX) : 1) ||
	    window->delivered[index] + front->row.count > COUNT_MAX)
		return false;
	if (question_has_histograms(question))
		mend_extremes(&front->row, bucket);
	window->delivered[index] += front->row.count;
	return true;
}

static void subtract(struct row *row, const struct row *handed)
{
	row->count -= handed->count;
	row->sum_high -= handed->sum_high + (row->sum_low < handed->sum_low);
	row->sum_low -= handed->sum_low;
}

struct harvest {
	struct stubs *stubs;
	struct window *window;
	row_handler *handler;
	void *context;
	bool is_stuck;
};

// A hit that is stuck may yet add to a front row of its slot, or to a shared one. So those rows
// stay as they are, and the next harvest takes what they have gained.
static void harvest_row(const struct harvest *harvest, struct front_row *shared,
			struct front_row *handed)
{
	struct front_row copy = *(volatile struct front_row *)shared, gain = copy;

	if (!copy.words[0] || harvest->window->is_damaged)
		return;
	if (handed)
		subtract(&gain.row, &handed->row);
	if (harvest->is_stuck && handed) {
		*handed = copy;
		shared->row.is_announced = false;
	} else {
		*shared = (struct front_row){ 0 };
	}
	if (!gain.row.count)
		return;
	if (accept_row(harvest->stubs, harvest->window, &gain))
		harvest->handler(harvest->context, &gain.key, &gain.row);
	else
		window_give_up(harvest->window);
}

static void harvest_rows(const struct harvest *harvest, uint32_t first, uint32_t count,
			 struct front_row **handed)
{
	const struct window_layout *layout = &harvest->stubs->layout;
	struct front_row *rows = window_at(harvest->window, layout->rows);
	uint8_t *is_touched = window_at(harvest->window, layout->touched_groups);

	if (harvest->is_stuck && !*handed)
		*handed = xcalloc(count, sizeof **handed);
	for (uint32_t group = 0; group < count; group += GROUP_ROWS) {
		if (!LOAD(is_touched[(first + group) / GROUP_ROWS]))
			continue;
		is_touched[(first + group) / GROUP_ROWS] = harvest->is_stuck;
		for (uint32_t i = group; i < group + GROUP_ROWS; i++)
			harvest_row(harvest, &rows[first + i], *handed ? *handed + i : NULL);
	}
	if (!harvest->is_stuck) {
		free(*handed);
		*handed = NULL;
	}
}

void window_harvest(struct stubs *stubs, struct window *window, uint32_t table,
		    row_handler *handler, void *context)
{
	const struct settings *settings = &stubs->sizing.settings;
	struct harvest harvest = { stubs, window, handler, context, false };
	bool is_any_stuck = false;

	if (!stubs->sizing.table_rows || table > settings->swaps_tables)
		return;
	for (uint32_t i = 0; i < window->slots.count; i++) {
		struct slot_reader *slot = &window->slots.items[i];

		is_any_stuck |= harvest.is_stuck = slot->is_stuck;
		if (i < settings->front_count)
			harvest_rows(&harvest,
				     (table * settings->front_count + i) * settings->front_rows,
				     settings->front_rows, &slot->handed_rows[table]);
	}
	harvest.is_stuck = is_any_stuck;
	harvest_rows(&harvest, first_shared_row(settings, &stubs->layout, table),
		     stubs->layout.shared_rows, &window->handed_rows[table]);
	for (size_t i = 0; i < settings->question_count; i++)
		window->memory->run_control.questions[i].row_counts[table] = 0;
}

static void add_count(uint64_t *sum, const __u64 *shared)
{
	uint64_t count = LOAD(*shared);

	*sum = MIN(*sum + MIN(count, COUNT_MAX), COUNT_MAX);
}

// A hit may end between any two of its counts, so the hits are taken to be what their outcomes add
// up to.
static struct totals read_counters(const struct stubs *stubs, const struct window *window,
				   size_t question)
{
	const struct counters *counters = window_at(window, stubs->layout.counters);
	struct totals totals = { 0 };
	uint64_t starts = 0, pairs = 0;

	add_count(&totals.outcomes[OUTCOME_NO_SCRATCH],
		  &window->memory->run_control.questions[question].hits_without_scratch);
	for (size_t i = 0; i < window->slots.count; i++) {
		const struct counters *own =
			&counters[i * stubs->sizing.settings.question_count + question];

		for (int outcome = 0; outcome < OUTCOME_COUNT; outcome++)
			add_count(&totals.outcomes[outcome], &own->outcomes[outcome]);
		add_count(&starts, &own->starts);
		add_count(&pairs, &own->pairs);
		add_count(&totals.unmatched_ends, &own->unmatched_ends);
	}
	for (int outcome = 0; outcome < OUTCOME_COUNT; outcome++)
		totals.hits += outcome == OUTCOME_PAST_LIMIT ? 0 : totals.outcomes[outcome];
	totals.unmatched_starts = starts - MIN(pairs, starts);
	return totals;
}

void window_fix_totals(const struct stubs *stubs, struct window *window)
{
	size_t count = stubs->sizing.settings.question_count;

	if (window->final_totals)
		return;
	window->final_totals = xcalloc(count, sizeof *window->final_totals);
	for (size_t i = 0; i < count; i++)
		window->final_totals[i] = read_counters(stubs, window, i);
}

// A hit makes its record or adds to its row before it counts itself. So more can arrive than were
// counted, but fewer only if the window is damaged.
struct totals window_totals(const struct stubs *stubs, const struct window *window, size_t question)
{
	uint64_t arrived = window->delivered[question], counted;
	struct totals totals;

	if (!window->final_totals)
		return read_counters(stubs, window, question);
	totals = window->final_totals[question];
	if (!window->is_emptied)
		return totals;
	counted = totals.outcomes[OUTCOME_DELIVERED];
	totals.outcomes[OUTCOME_DELIVERED] = arrived;
	if (arrived > counted)
		totals.hits += arrived - counted;
	else
		totals.outcomes[OUTCOME_RING_FULL] += counted - arrived;
	return totals;
}
