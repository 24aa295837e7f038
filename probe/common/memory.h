// Allocation that ends the program when memory runs out, growable arrays and scoped clean-up.
#pragma once

#include "common/diag.h"

#include <stddef.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))
// Below, at or above 0, as for qsort.
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#define NEVER_NULL __attribute__((returns_nonnull))
NEVER_NULL void *xcalloc(size_t count, size_t size);
NEVER_NULL void *xreallocarray(void *memory, size_t count, size_t size);
NEVER_NULL void *xmemdup(const void *memory, size_t size);
NEVER_NULL char *xstrdup(const char *text);
NEVER_NULL char *xstrndup(const char *text, size_t length);
NEVER_NULL PRINTF_LIKE(1) char *xasprintf(const char *format, ...);

// A zeroed VEC is empty. Pushing may move the items.
#define VEC(type)                        \
	struct {                         \
		__typeof__(type) *items; \
		size_t count, capacity;  \
	}
#define vec_push(vec, ...)                                                          \
	((vec)->items = vec_make_room((vec)->items, (vec)->count, &(vec)->capacity, \
				      sizeof *(vec)->items),                        \
	 (vec)->items[(vec)->count] = (__VA_ARGS__), &(vec)->items[(vec)->count++])
#define vec_each(item, vec)                                    \
	for (__typeof__(*(vec)->items) *(item) = (vec)->items; \
	     (item) && (item) < (vec)->items + (vec)->count; (item)++)
#define vec_free(vec) (free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)
NEVER_NULL void *vec_make_room(void *items, size_t count, size_t *capacity, size_t item_size);

#define AUTO_CLOSE __attribute__((cleanup(close_pointee)))
static inline void close_pointee(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}
