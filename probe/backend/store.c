// A replay makes several look-ups for each hit, mostly in a table that is nearly empty. uthash took
// a fifth of its time for those, as it lets chains grow long and frees a table that becomes empty.
#include "backend/store.h"

#include "common/memory.h"

#include <string.h>
#include <utlist.h>

enum { BUCKETS_MIN = 1024 };

struct store_entry {
	struct store_key key;
	struct store_entry *next_in_bucket;
	struct store_entry *prev, *next;
	uint64_t value[];
};

static inline struct store_entry **bucket_for(const struct store *store, struct store_key key)
{
	const uint64_t odd = 0x9e3779b97f4a7c15;
	uint64_t hash = key.words[0] * odd;

	hash = (hash ^ hash >> 32 ^ key.words[1]) * odd;
	return &store->buckets[((hash ^ hash >> 32) * odd >> 32) & (store->bucket_count - 1)];
}

// The link that points to the key's entry, or the empty one that ends its chain.
static inline struct store_entry **link_to(const struct store *store, struct store_key key)
{
	struct store_entry **link = bucket_for(store, key);

	while (*link &&
	       ((*link)->key.words[0] != key.words[0] || (*link)->key.words[1] != key.words[1]))
		link = &(*link)->next_in_bucket;
	return link;
}

static void add_to_bucket(struct store *store, struct store_entry *entry)
{
	struct store_entry **bucket = bucket_for(store, entry->key);

	LL_PREPEND2(*bucket, entry, next_in_bucket);
}

static void grow(struct store *store)
{
	free(store->buckets);
	store->bucket_count = MAX(2 * store->bucket_count, BUCKETS_MIN);
	store->buckets = xcalloc(store->bucket_count, sizeof(struct store_entry *));
	for (struct store_entry *entry = store->by_use; entry; entry = entry->next)
		add_to_bucket(store, entry);
}

static inline struct store_entry *use_entry(struct store *store, struct store_key key)
{
	struct store_entry *entry = store->count ? *link_to(store, key) : NULL;

	if (entry && entry->next) {
		DL_DELETE(store->by_use, entry);
		DL_APPEND(store->by_use, entry);
	}
	return entry;
}

bool store_delete(struct store *store, struct store_key key)
{
	struct store_entry **link, *entry;

	if (!store->count || !(entry = *(link = link_to(store, key))))
		return false;
	*link = entry->next_in_bucket;
	store->count--;
	DL_DELETE(store->by_use, entry); // NOLINT(clang-analyzer-core.NullDereference)
	LL_PREPEND(store->unused, entry);
	return true;
}

static struct store_entry *add_entry(struct store *store, struct store_key key)
{
	struct store_entry *entry;

	if (store->by_use && store->count >= store->capacity)
		store_delete(store, store->by_use->key);
	if (2 * store->count++ >= store->bucket_count)
		grow(store);
	if ((entry = store->unused))
		store->unused = entry->next;
	else
		entry = xcalloc(1, sizeof *entry + store->value_size);
	entry->key = key;
	add_to_bucket(store, entry);
	DL_APPEND(store->by_use, entry);
	return entry;
}

void *store_find(struct store *store, struct store_key key)
{
	struct store_entry *entry = use_entry(store, key);

	return entry ? entry->value : NULL;
}

void store_put(struct store *store, struct store_key key, const void *value)
{
	struct store_entry *entry = use_entry(store, key) ?: add_entry(store, key);

	memmove(entry->value, value, store->value_size);
}

void *store_pop(struct store *store, void *key)
{
	struct store_entry *entry = store->by_use;

	if (!entry)
		return NULL;
	memcpy(key, &entry->key, sizeof entry->key);
	store_delete(store, entry->key);
	return entry->value;
}

void store_free(struct store *store)
{
	struct store_entry *entry, *next;

	LL_CONCAT(store->by_use, store->unused);
	LL_FOREACH_SAFE(store->by_use, entry, next)
	free(entry);
	free(store->buckets);
}
