// Finds items by their 64-bit hash, with one cache miss. Chained tables take several, and pause so
// long to grow that a million new keys would overrun the ring.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct index_entry {
	uint64_t hash;
	void *item; // NULL if the entry is free
};

// A zeroed index is empty.
struct index {
	struct index_entry *entries;
	size_t size, count;
};

// The entry with an item that is the same as `key`, or else the free one where it belongs.
struct index_entry *index_find(struct index *index, uint64_t hash,
			       bool (*is_same)(const void *item, const void *key), const void *key);
// That entry's item, or NULL. It changes nothing, so several threads may call it.
void *index_get(const struct index *index, uint64_t hash,
		bool (*is_same)(const void *item, const void *key), const void *key);
// Fills the free entry that index_find has just returned.
void index_fill(struct index *index, struct index_entry *entry, uint64_t hash, void *item);
// Forgets the items for which `keep` returns false; it may free them.
void index_filter(struct index *index, bool (*keep)(void *item, const void *context),
		  const void *context);
// Empties it, and frees each item.
void index_free_items(struct index *index);
uint64_t index_hash(const void *bytes, size_t size);
