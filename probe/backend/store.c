#include "backend/store.h"

#include "common/hash.h"
#include "common/memory.h"

#include <utlist.h>

struct store_entry {
	UT_hash_handle hh;
	struct store_entry *prev, *next;
	char key[STORE_KEY_SIZE];
	uint64_t value[];
};

// A replay looks up several keys for each hit, and uthash's own function goes byte by byte.
static unsigned hash_of(const void *key)
{
	const uint64_t odd = 0x9e3779b97f4a7c15;
	uint64_t words[2], hash;

	memcpy(words, key, STORE_KEY_SIZE);
	hash = words[0] * odd;
	hash = (hash ^ hash >> 32 ^ words[1]) * odd;
	return (hash ^ hash >> 32) * odd >> 32;
}

static struct store_entry *use_entry(struct store *store, const void *key)
{
	unsigned hash = hash_of(key);
	struct store_entry *entry;

	HASH_FIND_BYHASHVALUE(hh, store->entries, key, STORE_KEY_SIZE, hash, entry);
	if (entry) {
		DL_DELETE(store->by_use, entry);
		DL_APPEND(store->by_use, entry);
	}
	return entry;
}

static void retire(struct store *store, struct store_entry *entry)
{
	HASH_DELETE(hh, store->entries, entry);
	DL_DELETE(store->by_use, entry); // NOLINT(clang-analyzer-core.NullDereference)
	LL_PREPEND(store->unused, entry);
}

static struct store_entry *add_entry(struct store *store, const void *key)
{
	struct store_entry *entry;

	if (store->by_use && HASH_COUNT(store->entries) >= store->capacity)
		retire(store, store->by_use);
	if ((entry = store->unused))
		store->unused = entry->next;
	else
		entry = xcalloc(1, sizeof *entry + store->value_size);
	memcpy(entry->key, key, STORE_KEY_SIZE);
	HASH_ADD_BYHASHVALUE(hh, store->entries, key, STORE_KEY_SIZE, hash_of(key), entry);
	DL_APPEND(store->by_use, entry);
	return entry;
}

void *store_find(struct store *store, const void *key)
{
	struct store_entry *entry = use_entry(store, key);

	return entry ? entry->value : NULL;
}

void store_put(struct store *store, const void *key, const void *value)
{
	struct store_entry *entry = use_entry(store, key) ?: add_entry(store, key);

	memmove(entry->value, value, store->value_size);
}

bool store_delete(struct store *store, const void *key)
{
	struct store_entry *entry = use_entry(store, key);

	if (entry)
		retire(store, entry);
	return entry;
}

void *store_pop(struct store *store, void *key)
{
	struct store_entry *entry = store->by_use;

	if (!entry)
		return NULL;
	memcpy(key, entry->key, STORE_KEY_SIZE);
	retire(store, entry);
	return entry->value;
}

void store_free(struct store *store)
{
	struct store_entry *entry, *next;

	HASH_FREE_ALL(store->entries, free);
	LL_FOREACH_SAFE(store->unused, entry, next)
	free(entry);
	store->by_use = store->unused = NULL;
}
