// Tuples as the keys of rows. They are told apart by their values, whatever an output makes of
// those.
#pragma once

#include "record/hit.h"

uint64_t key_hash(const struct tuple *key);
bool keys_are_equal(const struct tuple *a, const struct tuple *b);

// These take keys from key_copy. They put numbers by value, and texts as ls -v does.
int key_compare_values(const struct datum *a, const struct datum *b);
int key_compare(const struct tuple *a, const struct tuple *b);

// How many bytes key_copy needs.
size_t key_size(const struct tuple *key);
// A key that lives in `memory`, with its texts and its stack. A NUL follows each text.
struct tuple key_copy(const struct tuple *key, void *memory);
