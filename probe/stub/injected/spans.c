#include "stub/injected/spans.h"

// A tag is 0 for a free entry, and else a part of its key's hash.
enum { TAG_IS_FILLING = 1, TAG_IS_TAKEN = 2 };

struct bucket {
	__u32 *tags;
	char *entries;
};

// Where a key can be.
struct place {
	struct bucket near, far;
	__u8 *has_spilled;
	__u32 tag;
};

// Both are NULL if there is none.
struct found {
	__u32 *tag;
	struct span_entry *entry;
};

static __always_inline struct place place_of(__u32 question, const struct span_key *key)
{
	__u64 far_count = window.layout.spans[question % QUESTIONS_MAX].far_buckets;
	struct span_table *table = in_window(window.layout.spans[question % QUESTIONS_MAX].table);
	char *entries = (char *)table->tags[NEAR_BUCKETS + far_count];
	__u64 mixed = (key->id ^ key->piece * settings.seeds[1]) * settings.seeds[0];
	__u64 hash = (mixed ^ mixed >> 32) * settings.seeds[1];
	__u64 near = (hash >> 24) % NEAR_BUCKETS,
	      bucket_size = SPAN_WAYS * span_entry_size(&settings);
	__u64 far = NEAR_BUCKETS + ((hash >> 32) * far_count >> 32);

	return (struct place){ { table->tags[near], entries + near * bucket_size },
			       { table->tags[far], entries + far * bucket_size },
			       &table->has_spilled[near],
			       (__u32)(hash >> 30) << 2 | TAG_IS_TAKEN };
}

static __always_inline struct found way_in(struct bucket bucket, int way)
{
	return (struct found){ &bucket.tags[way],
			       (void *)(bucket.entries + way * span_entry_size(&settings)) };
}

static __always_inline struct found find_in(struct bucket bucket, __u32 tag,
					    const struct span_key *key)
{
	for (int way = 0; way < SPAN_WAYS; way++) {
		struct found found = way_in(bucket, way);

		if (__atomic_load_n(found.tag, __ATOMIC_ACQUIRE) == tag &&
		    found.entry->key.id == key->id && found.entry->key.piece == key->piece)
			return found;
	}
	return (struct found){ NULL, NULL };
}

static __always_inline struct found find(const struct place *place, const struct span_key *key)
{
	struct found found = find_in(place->near, place->tag, key);

	if (!found.entry && READ_ONCE(*place->has_spilled) &&
	    (found = find_in(place->far, place->tag, key)).entry)
		found.entry->used_ns = slot->now;
	return found;
}

static bool take(struct found found, __u32 seen, __u32 tag)
{
	return __sync_bool_compare_and_swap(found.tag, seen, tag | TAG_IS_FILLING);
}

static struct found take_free(struct bucket bucket, __u32 tag)
{
	for (int way = 0; way < SPAN_WAYS; way++)
		if (!READ_ONCE(bucket.tags[way]) && take(way_in(bucket, way), 0, tag))
			return way_in(bucket, way);
	return (struct found){ NULL, NULL };
}

static struct found take_oldest(struct bucket bucket, __u32 tag)
{
	struct found oldest = { NULL, NULL };
	__u32 seen = 0;

	for (int way = 0; way < SPAN_WAYS; way++) {
		struct found found = way_in(bucket, way);
		__u32 own = READ_ONCE(*found.tag);

		if (!(own & TAG_IS_FILLING) &&
		    (!oldest.entry || found.entry->used_ns < oldest.entry->used_ns)) {
			oldest = found;
			seen = own;
		}
	}
	return oldest.entry && take(oldest, seen, tag) ? oldest : (struct found){ NULL, NULL };
}

static struct found take_entry(const struct place *place)
{
	struct found found = take_free(place->near, place->tag);

	if (!found.entry)
		__atomic_store_n(place->has_spilled, true, __ATOMIC_SEQ_CST);
	for (int try = 0; !found.entry && try < SPAN_WAYS; try++)
		if (!(found = take_free(place->far, place->tag)).entry)
			found = take_oldest(place->far, place->tag);
	return found;
}

static void fill(struct found found, __u32 tag, const struct span_key *key, const void *piece)
{
	found.entry->key = *key;
	found.entry->used_ns = slot->now;
	copy_memory(found.entry->piece, settings.span_piece_size, piece);
	__atomic_store_n(found.tag, tag, __ATOMIC_RELEASE);
}

static bool is_filled_by_another(struct bucket bucket, const __u32 *own_tag)
{
	for (int way = 0; way < SPAN_WAYS; way++)
		if (&bucket.tags[way] != own_tag && READ_ONCE(bucket.tags[way]) == *own_tag)
			return true;
	return false;
}

void *find_piece(__u32 question, const struct span_key *key)
{
	struct place place = place_of(question, key);
	struct found found = find(&place, key);

	return found.entry ? found.entry->piece : NULL;
}

void store_span_piece(__u32 question, const struct span_key *key, const void *piece)
{
	struct place place = place_of(question, key);
	struct found found = find(&place, key);

	if (found.entry || (found = take_entry(&place)).entry)
		fill(found, place.tag, key, piece);
}

// Of two threads that add one key, at least one sees the other's entry, and gives up its own.
bool add_piece(__u32 question, const struct span_key *key, const void *piece)
{
	struct place place = place_of(question, key);
	struct found found = take_entry(&place);

	if (!found.entry)
		return false;
	if (is_filled_by_another(place.near, found.tag) ||
	    (READ_ONCE(*place.has_spilled) && is_filled_by_another(place.far, found.tag)) ||
	    find(&place, key).entry) {
		__atomic_store_n(found.tag, 0, __ATOMIC_RELEASE);
		return false;
	}
	fill(found, place.tag, key, piece);
	return true;
}

bool delete_span_piece(__u32 question, const struct span_key *key)
{
	struct place place = place_of(question, key);
	struct found found = find(&place, key);

	return found.entry && __sync_bool_compare_and_swap(found.tag, place.tag, 0);
}
