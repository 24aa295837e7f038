#include "common/index.h"

#include "common/hash.h"
#include "common/memory.h"

enum { LEAST_SIZE = 64 };

static void rebuild(struct index *index, size_t size)
{
	struct index old = *index;

	index->entries = xcalloc(size, sizeof *index->entries);
	index->size = size;
	for (size_t i = 0; i < old.size; i++) {
		size_t place = old.entries[i].hash & (size - 1);

		if (!old.entries[i].item)
			continue;
		while (index->entries[place].item)
			place = (place + 1) & (size - 1);
		index->entries[place] = old.entries[i];
	}
	free(old.entries);
}

static inline struct index_entry *entry_for(const struct index *index, uint64_t hash,
					    bool (*is_same)(const void *item, const void *key),
					    const void *key)
{
	for (size_t place = hash;; place++) {
		struct index_entry *entry = &index->entries[place & (index->size - 1)];

		if (!entry->item || (entry->hash == hash && is_same(entry->item, key)))
			return entry;
	}
}

struct index_entry *index_find(struct index *index, uint64_t hash,
			       bool (*is_same)(const void *item, const void *key), const void *key)
{
	if (2 * index->count >= index->size)
		rebuild(index, MAX(2 * index->size, LEAST_SIZE));
	return entry_for(index, hash, is_same, key);
}

void *index_get(const struct index *index, uint64_t hash,
		bool (*is_same)(const void *item, const void *key), const void *key)
{
	return index->size ? entry_for(index, hash, is_same, key)->item : NULL;
}

void index_fill(struct index *index, struct index_entry *entry, uint64_t hash, void *item)
{
	*entry = (struct index_entry){ hash, item };
	index->count++;
}

void index_filter(struct index *index, bool (*keep)(void *item, const void *context),
		  const void *context)
{
	for (struct index_entry *entry = index->entries;
	     index->size && entry < index->entries + index->size; entry++) {
		if (entry->item && !keep(entry->item, context)) {
			entry->item = NULL;
			index->count--;
		}
	}
	if (index->count) {
		rebuild(index, index->size);
	} else {
		free(index->entries);
		*index = (struct index){ 0 };
	}
}

void index_free_items(struct index *index)
{
	for (size_t i = 0; i < index->size; i++)
		free(index->entries[i].item);
	free(index->entries);
	*index = (struct index){ 0 };
}

uint64_t index_hash(const void *bytes, size_t size)
{
	unsigned hash;

	HASH_VALUE(bytes, size, hash);
	return hash;
}
