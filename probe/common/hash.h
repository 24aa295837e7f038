// uthash, and a way to empty one of its tables.
#pragma once

#include <uthash.h>

#define HASH_FREE_ALL(table, free_item)                   \
	do {                                              \
		__typeof__(table) item_ = (table), next_; \
		HASH_CLEAR(hh, table);                    \
		for (; item_; item_ = next_) {            \
			next_ = item_->hh.next;           \
			(free_item)(item_);               \
		}                                         \
	} while (0)
