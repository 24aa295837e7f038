// A hash table for the native back end, in place of the kernel's maps.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct store_key {
	uint64_t words[2];
};

// The caller sets the two sizes, and zeroes the rest.
struct store {
	size_t value_size, capacity;
	size_t count, bucket_count;
	struct store_entry **buckets;
	struct store_entry *by_use; // all entries, with the one used longest ago first
	struct store_entry *unused;
};

// NULL if there is none. As in the kernel's maps, a value's memory stays valid once it is deleted,
// though another key may get it.
void *store_find(struct store *store, struct store_key key);
// In a full store, the entry that was used longest ago makes way.
void store_put(struct store *store, struct store_key key, const void *value);
bool store_delete(struct store *store, struct store_key key);
// Takes out any one entry, and returns its value; or NULL if the store is empty.
void *store_pop(struct store *store, void *key);
void store_free(struct store *store);
