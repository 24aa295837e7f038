#include "output/summary.h"

enum { READABLE_ROWS = 20000 };

struct alias {
	struct alias_key {
		uint64_t hash, more_hash;
		const struct stack *stack;
	} key;
	struct summary_row *row; // NULL if there was no room
	unsigned generation;
	UT_hash_handle hh;
};

void summary_init(struct summary *summary, const struct query *query)
{
	static const struct summary_format *const formats[] = {
		[FORMAT_TEXT] = &text_summary,
		[FORMAT_JSON] = &json_summary,
		[FORMAT_FOLDED] = &folded_summary,
		[FORMAT_PROMETHEUS] = &prometheus_summary,
	};

	*summary = (struct summary){ .query = query, .format = formats[query->format] };
	summary->is_cumulative = summary->format->is_cumulative || query->command == COMMAND_TOP;
	sink_open_memory(&summary->scratch);
}

void summary_mark_cut(struct sink *sink, const struct hit *hit)
{
	if (hit->has_cut)
		sink_printf(sink, "#%016llx", hit->key->hash);
}

static struct summary_row *row_for(struct summary *summary, const struct hit *hit)
{
	struct sink *scratch = &summary->scratch;
	struct summary_row *row;
	unsigned hash;
	size_t size;

	scratch->cursor = scratch->start;
	summary->format->key(scratch, summary->query, hit);
	sink_bytes(scratch, "", 1);
	summary_mark_cut(scratch, hit); // past the text's end, where it is compared but not shown
	size = scratch->cursor - scratch->start;
	HASH_VALUE(scratch->start, size, hash);
	HASH_FIND_BYHASHVALUE(hh, summary->rows, scratch->start, size, hash, row);
	// The kernel's table bounds one interval's rows; two may be here at once.
	if (row || HASH_COUNT(summary->rows) >=
			   summary->query->keys_max *
				   (summary->is_cumulative || hit->stack ? 1ULL : 16ULL))
		return row;
	row = xcalloc(1, sizeof *row + size);
	memcpy(row->key, scratch->start, size);
	HASH_ADD_KEYPTR_BYHASHVALUE(hh, summary->rows, row->key, size, hash, row);
	return row;
}

static struct alias *find_alias(const struct summary *summary, const struct row_key *key,
				const struct stack *stack, struct alias_key *own_key)
{
	struct alias *alias;

	*own_key = (struct alias_key){ key->hash, (uint64_t)key->more_hash << 16 | key->last_hash,
				       stack };
	HASH_FIND_BYHASHVALUE(hh, summary->aliases, own_key, sizeof *own_key,
			      (unsigned)(key->more_hash + ((uintptr_t)stack >> 4)), alias);
	return alias;
}

static void add(struct summary *summary, const struct alias *alias, const struct bucket *bucket,
		wide_int sum)
{
	struct summary_row *row = alias ? alias->row : NULL;

	if (!row) {
		summary->hits_without_room += bucket->count;
		return;
	}
	row->count += bucket->count;
	row->sum += sum;
	if (query_has_histograms(summary->query))
		histogram_add(&row->buckets, bucket);
}

void summary_take_hit(struct summary *summary, const struct hit *hit)
{
	struct alias_key key;
	struct alias *alias = find_alias(summary, hit->key, hit->stack, &key);

	if (!alias) {
		if (hit->stack && HASH_COUNT(summary->aliases) >= summary->query->keys_max)
			summary_forget_stacks(summary);
		alias = xcalloc(1, sizeof *alias);
		alias->key = key;
		alias->row = row_for(summary, hit);
		HASH_ADD_BYHASHVALUE(hh, summary->aliases, key, sizeof key,
				     (unsigned)(hit->key->more_hash + ((uintptr_t)hit->stack >> 4)),
				     alias);
	}
	alias->generation = summary->generation;
	if (alias->row)
		alias->row->generation = summary->generation;
	if (hit->stack) {
		wide_int value = hit->site->result_is_signed ? (wide_int)(int64_t)hit->value
							     : (wide_int)hit->value;

		add(summary, alias,
		    &(struct bucket){ value, value, 1,
				      value < 0 ? -bucket_of(-value) : bucket_of(value) },
		    value);
	}
}

void summary_take_row(void *summary, const struct row_key *key, const struct row *row)
{
	wide_int sum = (wide_int)row->sum_high << 64 | row->sum_low;
	struct bucket bucket = { row->least, row->most, row->count, key->bucket };
	struct alias_key own_key;

	if (key->bucket < 0)
		bucket = (struct bucket){ -bucket.most, -bucket.least, row->count, key->bucket };
	add(summary, find_alias(summary, key, NULL, &own_key), &bucket,
	    key->bucket < 0 ? -sum : sum);
}

void summary_end_interval(struct summary *summary)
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
		       ?: strverscmp(((const struct ranked *)left)->row->key,
				     ((const struct ranked *)right)->row->key);
}

struct summary_view summary_view(struct summary *summary)
{
	const struct query *query = summary->query;
	bool by_sum = query->value.root && !query_has_histograms(query);
	struct ranked *ranks = xcalloc(HASH_COUNT(summary->rows), sizeof *ranks);
	struct summary_view view = { .query = query };

	for (struct summary_row *row = summary->rows; row; row = row->hh.next) {
		row->recent_count = row->count - row->viewed_count;
		row->viewed_count = summary->is_cumulative ? row->count : 0;
		if (row->count)
			ranks[view.row_count++] =
				(struct ranked){ by_sum ? row->sum : row->count, row };
	}
	// Ties are put in order only where someone might read them all.
	qsort(ranks, view.row_count, sizeof *ranks,
	      view.row_count > READABLE_ROWS ? largest_first : largest_then_by_key);
	for (size_t i = 0; i < MIN(view.row_count, query->top ?: SIZE_MAX); i++)
		vec_push(&view.rows, ranks[i].row);
	free(ranks);
	return view;
}

static void free_row(struct summary_row *row)
{
	vec_free(&row->buckets);
	free(row);
}

// What was announced since the tables were swapped may belong to the new one, and stays.
void summary_start_interval(struct summary *summary)
{
	struct summary_row *row, *next_row;
	struct alias *alias, *next_alias;

	HASH_ITER(hh, summary->aliases, alias, next_alias) {
		if (alias->generation != summary->generation) {
			HASH_DEL(summary->aliases, alias); // NOLINT(clang-analyzer-unix.Malloc)
			free(alias);
		}
	}
	HASH_ITER(hh, summary->rows, row, next_row) {
		if (summary->is_cumulative)
			break;
		row->sum = row->count = row->buckets.count = 0;
		if (row->generation != summary->generation) {
			HASH_DEL(summary->rows, row); // NOLINT(clang-analyzer-unix.Malloc)
			free_row(row);
		}
	}
}

void summary_forget_stacks(struct summary *summary)
{
	HASH_FREE_ALL(summary->aliases, free);
}

void summary_free(struct summary *summary)
{
	HASH_FREE_ALL(summary->aliases, free);
	HASH_FREE_ALL(summary->rows, free_row);
	sink_close(&summary->scratch);
}
