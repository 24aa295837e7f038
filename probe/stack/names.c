#include "stack/names.h"

#include <string.h>

static bool is_same(const void *name, const void *text)
{
	return strcmp(name, text) == 0;
}

const char *names_intern(struct name_table *table, const char *text)
{
	uint64_t hash = index_hash(text, strlen(text));
	struct index_entry *entry = index_find(&table->index, hash, is_same, text);

	if (!entry->item)
		index_fill(&table->index, entry, hash, xstrdup(text));
	return entry->item;
}

void names_free(struct name_table *table)
{
	index_free_items(&table->index);
}
