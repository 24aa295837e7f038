#include "backend/backend.h"

#include "plan/features.h"
#include "plan/shape_rules.h"

void backend_set_questions(struct backend *backend, const question_list *questions)
{
	for (size_t i = 0; i < questions->count; i++)
		backend->control->questions[i] = (struct question_control){
			.limit = questions->items[i].limit,
			.over_ns = questions->items[i].over_ns,
			.rows_max = backend->sizing->questions[i].table_rows,
			.extra_count = features_extra_count(&questions->items[i]),
			.span_depth_max = backend->sizing->questions[i].span_depth_max,
		};
	if (backend->sizing->settings.features & FEATURE_SHAPE)
		shape_rules_write(&backend->control->shape_rules);
}

uint32_t backend_ended_table(const struct backend *backend, bool is_last)
{
	return (backend->control->interval - !is_last) % 2;
}

void backend_harvest_front(struct backend *backend, uint32_t table, row_handler *handler,
			   void *context)
{
	const struct settings *settings = &backend->sizing->settings;
	size_t count = (size_t)settings->front_count * settings->front_rows;
	struct front_row *rows = backend->front_rows + table * count;

	for (struct front_row *front = rows; front < rows + count; front++) {
		if (front->row.count)
			handler(context, &front->key, &front->row);
		if (front->words[0])
			*front = (struct front_row){ 0 };
	}
	for (size_t i = 0; i < settings->question_count; i++)
		backend->control->questions[i].row_counts[table] = 0;
}

struct totals backend_totals(const struct backend *backend, size_t question)
{
	const struct settings *settings = &backend->sizing->settings;
	uint64_t without_scratch = backend->control->questions[question].hits_without_scratch;
	struct totals totals = { .hits = without_scratch,
				 .outcomes[OUTCOME_NO_SCRATCH] = without_scratch };

	for (size_t i = 0; i < settings->scratch_count; i++) {
		const struct counters *counters =
			&backend->counters[i * settings->question_count + question];

		for (int outcome = 0; outcome < OUTCOME_COUNT; outcome++)
			totals.outcomes[outcome] += counters->outcomes[outcome];
		totals.hits += counters->hits - counters->outcomes[OUTCOME_PAST_LIMIT];
		totals.unmatched_starts += counters->starts - counters->pairs;
		totals.unmatched_ends += counters->unmatched_ends;
	}
	return totals;
}

bool backend_is_at_limit(const struct backend *backend)
{
	return __atomic_load_n(&backend->control->finished_count, __ATOMIC_SEQ_CST) ==
	       backend->sizing->settings.question_count;
}
