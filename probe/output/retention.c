#include "output/retention.h"

#include <math.h>

enum {
	// One question's part of a scrape. A line takes about LINE_BYTES beside its labels.
	PAGE_BYTES_MAX = 32 << 20,
	LINE_BYTES = 64,
	// Keys outside --top whose weight is kept, so that they can rise into it.
	CANDIDATES_MAX = 4096,
	// How much busier a key must be to take a place in --top, so that equals do not take turns.
	INCUMBENT_ADVANTAGE = 2,
};

struct room {
	size_t series, bytes;
};

struct update {
	struct series_set *set;
	uint64_t now_ns, expire_ns;
	struct room shown, candidates;
};

static bool take_room(struct room *room, const struct series_set *set, const struct series *series)
{
	size_t bytes = series_sample_count(set->question) * (series->length + LINE_BYTES);

	if (!room->series || room->bytes < bytes)
		return false;
	room->series--;
	room->bytes -= bytes;
	return true;
}

// There are only so many probes, and one that fires once a day should keep its series.
static bool is_kept_for_good(const struct question *question, const struct schema *schema)
{
	return !question->top && schema->has_key && !schema->has_stack &&
	       schema->fields.count == 1 && schema->fields.items->kind == FIELD_PROBE;
}

void retention_add_probe(struct series_set *set, const struct schema *schema)
{
	struct datum probe = { .kind = FIELD_STRING,
			       .bytes = schema->label,
			       .length = strlen(schema->label) };
	struct series *series;

	if (!is_kept_for_good(set->question, schema) || set->question->kind != QUESTION_COUNT)
		return;
	series = series_for(set, &(struct tuple){ .schema = schema, .data = &probe });
	series->is_hidden = false;
	series->is_permanent = true;
}

static double score(const struct series *series)
{
	return series->weight * (series->is_hidden || series->weight < 0 ? 1 : INCUMBENT_ADVANTAGE);
}

static int busiest_first(const void *left, const void *right)
{
	const struct series *a = *(struct series *const *)left, *b = *(struct series *const *)right;

	if (score(a) != score(b))
		return score(a) < score(b) ? 1 : -1;
	return a->is_hidden - b->is_hidden ?: strcmp(a->labels, b->labels);
}

static void choose_top(struct series_set *set)
{
	uint64_t places = set->question->top ?: UINT64_MAX;

	if (set->all.count > places)
		qsort(set->all.items, set->all.count, sizeof *set->all.items, busiest_first);
	vec_each(series, &set->all) {
		(*series)->is_in_top = places && !(*series)->is_permanent;
		places -= (*series)->is_in_top;
	}
}

static bool has_expired(const struct update *update, const struct series *series)
{
	return !series->is_permanent && update->now_ns - series->needed_ns > update->expire_ns;
}

static void note_overflow(struct series_set *set)
{
	DIAG_ORIGIN(set->question->name);

	if (!set->has_overflowed)
		diag_note(
			"there are too many keys to serve, so further ones count as \"(other)\"; choose coarser keys with --by, or the busiest with --top");
	set->has_overflowed = true;
}

// Whether the hits that have just come for this series count in it, and not in the rest.
static bool takes_hits(struct update *update, struct series *series)
{
	if (series->is_in_top || series->is_hidden)
		series->needed_ns = update->now_ns;
	if (!series->is_hidden)
		return !has_expired(update, series);
	if (!series->is_in_top)
		return false;
	if (take_room(&update->shown, update->set, series))
		return true;
	note_overflow(update->set);
	return false;
}

// Counts and totals add up over updates. Of the other measures, the highest is remembered.
static void weigh(struct series *series, const struct summary_row *row, enum row_order order)
{
	double measure = (double)summary_measure(row, order);

	if (order < SORT_MEAN || !series->weight)
		series->weight += measure;
	else
		series->weight = MAX(series->weight, measure);
}

static void add_rows(struct update *update, const row_list *rows)
{
	struct series_set *set = update->set;
	const struct question *question = set->question;
	struct series **owners = xcalloc(rows->count, sizeof *owners);

	for (size_t i = 0; i < rows->count; i++) {
		owners[i] = series_for(set, &rows->items[i]->key);
		weigh(owners[i], rows->items[i], question_row_order(question));
	}
	choose_top(set);
	for (size_t i = 0; i < rows->count; i++) {
		if (takes_hits(update, owners[i]))
			owners[i]->is_permanent |=
				is_kept_for_good(question, rows->items[i]->key.schema);
		else
			owners[i] = series_for_rest(set);
		series_add(set, owners[i], rows->items[i]);
	}
	free(owners);
}

static bool keep_series(struct series *series, void *context)
{
	struct update *update = context;

	if (series->is_hidden)
		return !has_expired(update, series) &&
		       take_room(&update->candidates, update->set, series);
	if (!has_expired(update, series) || series->has_news)
		return true;
	update->set->expired_hits += series->count;
	return false;
}

void retention_update(struct series_set *set, const struct view *view, uint64_t now_ns,
		      uint64_t expire_ns)
{
	const struct question *question = set->question;
	struct update update = { .set = set,
				 .now_ns = now_ns,
				 .expire_ns = expire_ns,
				 .shown = { question->keys_max, PAGE_BYTES_MAX },
				 .candidates = { question->top ? CANDIDATES_MAX : 0,
						 PAGE_BYTES_MAX } };
	double decay = exp2(-(double)(now_ns - set->updated_ns) / (double)expire_ns);

	set->updated_ns = now_ns;
	vec_each(series, &set->all) {
		(*series)->weight *= decay;
		if (!(*series)->is_hidden && *series != set->rest)
			take_room(&update.shown, set, *series);
	}
	add_rows(&update, &view->rows);
	if (view->keyless->count) {
		series_add(set, series_for_rest(set), view->keyless);
		if (!question_streams(question))
			note_overflow(set);
	}
	series_filter(set, keep_series, &update);
}

void retention_mark_scraped(struct series_set *set)
{
	vec_each(series, &set->all)
		(*series)->has_news = false;
}
