#include "output/summary.h"

#include "plan/features.h"

enum { READABLE_ROWS = 20000, MEAN_SCALE = 1 << 20 };

struct alias {
	uint64_t more_hash; // the index has the first 64 bits
	const struct stack *stack;
	struct summary_row *row;
	unsigned generation;
};

void summary_init(struct summary *summary, const struct question *question, bool is_cumulative)
{
	*summary = (struct summary){ .question = question,
				     .is_cumulative = is_cumulative,
				     .sleep_room.left = question->keys_max,
				     .extra_count = features_extra_count(question) };
}

static bool has_key(const void *row, const void *key)
{
	return keys_are_equal(&((const struct summary_row *)row)->key, key);
}

// NULL if the key is new, and there is no room for it.
static struct summary_row *row_for(struct summary *summary, const struct hit *hit)
{
	struct tuple key = hit_tuple(hit);
	uint64_t hash = key_hash(&key);
	struct index_entry *entry = index_find(&summary->row_index, hash, has_key, &key);
	struct summary_row *row;

	if (entry->item ||
	    summary->rows.count >= summary->question->keys_max + summary->carried_rows)
		return entry->item;
	row = xcalloc(1, sizeof *row + key_size(&key));
	row->key = key_copy(&key, row + 1);
	index_fill(&summary->row_index, entry, hash, row);
	return *vec_push(&summary->rows, row);
}

static bool is_same_alias(const void *item, const void *key)
{
	const struct alias *a = item, *b = key;

	return a->more_hash == b->more_hash && a->stack == b->stack;
}

// An unknown key gets one if there is a hit to make it from, and room for its row.
static struct alias *alias_for(struct summary *summary, const struct row_key *key,
			       const struct hit *hit)
{
	// The hash of a key that is counted in the kernel covers its stack.
	struct alias wanted = { .more_hash = (uint64_t)key->more_hash << 8 | key->last_hash,
				.stack = hit && key->bucket == BUCKET_UNCOUNTED ? hit->stack
										: NULL };
	uint64_t hash = key->hash ^ (uintptr_t)wanted.stack >> 4;
	struct index_entry *entry = index_find(&summary->aliases, hash, is_same_alias, &wanted);

	if (!entry->item && hit && (wanted.row = row_for(summary, hit)))
		index_fill(&summary->aliases, entry, hash, xmemdup(&wanted, sizeof wanted));
	return entry->item;
}

static void add_to_row(const struct summary *summary, struct summary_row *row,
		       const struct bucket *bucket, wide_int sum)
{
	enum question_kind kind = summary->question->kind;

	row->count += bucket->count;
	row->sum += sum;
	if (kind == QUESTION_HIST || kind == QUESTION_LATENCY)
		histogram_add(&row->buckets, bucket);
}

static void add(struct summary *summary, const struct alias *alias, const struct bucket *bucket,
		wide_int sum)
{
	*(alias ? &summary->hits_in_rows : &summary->hits_without_room) += bucket->count;
	add_to_row(summary, alias ? alias->row : &summary->keyless, bucket, sum);
}

static void add_extra(struct summary *summary, struct summary_row *row, size_t index,
		      wide_int amount)
{
	if (amount && !row->extras)
		row->extras = xcalloc(summary->extra_count, sizeof *row->extras);
	if (amount)
		row->extras[index] += amount;
}

static void add_extras(struct summary *summary, struct summary_row *row, const struct hit *hit)
{
	for (size_t i = 0; i < hit->schema->extra_count; i++)
		add_extra(summary, row, i,
			  hit->schema->signed_values >> (i + 1) & 1
				  ? (wide_int)(int64_t)hit->extras[i]
				  : (wide_int)hit->extras[i]);
}

static struct bucket bucket_for(const struct hit *hit)
{
	wide_int value = hit->schema->signed_values & 1 ? (wide_int)(int64_t)hit->value
							: (wide_int)hit->value;

	return (struct bucket){ value, value, 1,
				value < 0 ? -bucket_of(-value) : bucket_of(value) };
}

void summary_take_hit(struct summary *summary, const struct hit *hit)
{
	struct alias *alias;

	if (hit->stack &&
	    summary->aliases.count >= summary->lasting_aliases + summary->question->keys_max)
		summary_forget_stacks(summary);
	alias = alias_for(summary, hit->key, hit);
	if (alias) {
		alias->generation = summary->generation;
		alias->row->generation = summary->generation;
	}
	if (hit->key->bucket == BUCKET_UNCOUNTED) {
		struct bucket bucket = bucket_for(hit);

		add(summary, alias, &bucket, bucket.least);
		add_extras(summary, alias ? alias->row : &summary->keyless, hit);
		if (alias && summary->question->has_sleeps)
			sleep_sums_add(&alias->row->sleeps, &summary->sleep_room,
				       sleeps_of_span(hit));
	}
}

void summary_take_streamed(struct summary *summary, const struct hit *hit)
{
	struct bucket bucket = bucket_for(hit);

	add_to_row(summary, &summary->keyless, &bucket, bucket.least);
	add_extras(summary, &summary->keyless, hit);
}

void summary_take_row(struct summary *summary, const struct row_key *key, const struct row *row)
{
	wide_int sum = (wide_int)row->sum_high << 64 | row->sum_low;
	struct bucket bucket = { row->least, row->most, row->count, key->bucket };
	const struct alias *alias = alias_for(summary, key, NULL);

	if (key->bucket < 0) {
		bucket = (struct bucket){ -bucket.most, -bucket.least, row->count, key->bucket };
		sum = -sum;
	}
	if (abs(key->bucket) >= BUCKET_FIRST_EXTRA)
		add_extra(summary, alias ? alias->row : &summary->keyless,
			  abs(key->bucket) - BUCKET_FIRST_EXTRA, sum);
	else
		add(summary, alias, &bucket, sum);
}

void summary_start_harvest(struct summary *summary)
{
	summary->generation++;
}

struct ranked {
	wide_int weight;
	struct summary_row *row;
};

static int largest_first(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;

	return (a->weight < b->weight) - (a->weight > b->weight);
}

static int largest_then_by_key(const void *left, const void *right)
{
	return largest_first(left, right)
		       ?: key_compare(&((const struct ranked *)left)->row->key,
				      &((const struct ranked *)right)->row->key);
}

static void free_row(struct summary_row *row)
{
	vec_free(&row->buckets);
	sleep_sums_free(&row->sleeps);
	free(row->extras);
	free(row);
}

static bool keep_living_row(void *item, const void *context)
{
	struct summary_row *row = item;

	(void)context;
	if (!row->is_dropped)
		return true;
	free_row(row);
	return false;
}

static int most_recent_first(const void *left, const void *right)
{
	const struct summary_row *a = *(struct summary_row *const *)left,
				 *b = *(struct summary_row *const *)right;

	return (a->generation < b->generation) - (a->generation > b->generation);
}

// Totals since the start would fill up for good as keys change, so the rows that have been idle
// longest make way. One that has had hits since the last report always stays.
static void drop_stale_rows(struct summary *summary)
{
	row_list *rows = &summary->rows;
	size_t kept = summary->question->keys_max;

	if (rows->count <= kept)
		return;
	qsort(rows->items, rows->count, sizeof *rows->items, most_recent_first);
	for (size_t i = kept; i < rows->count; i++) {
		struct summary_row *row = rows->items[i];

		if (row->count != row->viewed_count || row->generation == summary->generation)
			rows->items[kept++] = row;
		else
			row->is_dropped = true;
	}
	rows->count = kept;
	index_filter(&summary->row_index, keep_living_row, NULL);
}

wide_int summary_measure(const struct summary_row *row, enum row_order order)
{
	switch (order) {
	case SORT_TOTAL:
		return row->sum;
	case SORT_SELF:
		return extras_self(row_amounts(row));
	case SORT_MEAN:
		return row->sum * MEAN_SCALE / row->count;
	case SORT_P99:
		return histogram_percentile(&row->buckets, row->count, 99);
	case SORT_MAX:
		return row->buckets.items[row->buckets.count - 1].most;
	case SORT_KEY:
		return 0;
	default:
		return row->count;
	}
}

row_list summary_rows(struct summary *summary, size_t most, size_t *row_count)
{
	struct ranked *ranks = xcalloc(summary->rows.count, sizeof *ranks);
	enum row_order order = question_row_order(summary->question);
	row_list rows = { 0 };
	size_t count = 0;

	if (summary->is_cumulative)
		drop_stale_rows(summary);
	vec_each(each, &summary->rows) {
		struct summary_row *row = *each;

		row->recent_count = row->count - row->viewed_count;
		row->viewed_count = summary->is_cumulative ? row->count : 0;
		if (row->count)
			ranks[count++] = (struct ranked){ summary_measure(row, order), row };
	}
	// Ties are put in order only where someone might read them all.
	qsort(ranks, count, sizeof *ranks,
	      count > READABLE_ROWS && order != SORT_KEY ? largest_first : largest_then_by_key);
	for (size_t i = 0; i < MIN(count, most ?: SIZE_MAX); i++)
		vec_push(&rows, ranks[i].row);
	free(ranks);
	*row_count = count;
	return rows;
}

// With no generation to keep, these two free everything.
static bool keep_alias(void *item, const void *generation)
{
	if (generation && ((struct alias *)item)->generation == *(const unsigned *)generation)
		return true;
	free(item);
	return false;
}

static bool keep_row(void *item, const void *generation)
{
	struct summary_row *row = item;

	if (generation && row->generation == *(const unsigned *)generation)
		return true;
	free_row(row);
	return false;
}

// What was announced since the tables were swapped may belong to the new one, and stays.
void summary_end_harvest(struct summary *summary)
{
	index_filter(&summary->aliases, keep_alias, &summary->generation);
	summary->lasting_aliases = 0;
}

static void empty_row(struct summary_row *row)
{
	row->sum = row->count = row->buckets.count = 0;
	free(row->extras);
	row->extras = NULL;
	sleep_sums_free(&row->sleeps);
}

// A row stays as long as an alias may point to it.
void summary_start_interval(struct summary *summary)
{
	size_t kept = 0;

	if (summary->is_cumulative) {
		summary->carried_rows = MIN(summary->rows.count, summary->question->keys_max);
		return;
	}
	empty_row(&summary->keyless);
	vec_each(row, &summary->rows) {
		empty_row(*row);
		if ((*row)->generation == summary->generation)
			summary->rows.items[kept++] = *row;
	}
	summary->rows.count = summary->carried_rows = kept;
	index_filter(&summary->row_index, keep_row, &summary->generation);
}

static bool keep_alias_without_stack(void *item, const void *context)
{
	return !((struct alias *)item)->stack || keep_alias(item, context);
}

void summary_forget_stacks(struct summary *summary)
{
	index_filter(&summary->aliases, keep_alias_without_stack, NULL);
	summary->lasting_aliases = summary->aliases.count;
}

void summary_free(struct summary *summary)
{
	index_filter(&summary->aliases, keep_alias, NULL);
	vec_each(row, &summary->rows)
		keep_row(*row, NULL);
	vec_free(&summary->rows);
	vec_free(&summary->keyless.buckets);
	free(summary->keyless.extras);
	free(summary->row_index.entries);
}
