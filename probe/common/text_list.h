// A list of texts, which it owns.
#pragma once

#include "common/memory.h"

typedef VEC(char *) text_list;

// The index of the text; or the list's count if it is not there.
size_t text_list_find(const text_list *list, const char *text);
// Appends a copy, unless the text is there.
void text_list_add_once(text_list *list, const char *text);
// The caller frees the result.
char *text_list_join(const text_list *list, const char *separator);
void text_list_free(text_list *list);
