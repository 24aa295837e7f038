#include "query/name_index.h"

#include "common/hash.h"

struct name_entry {
	struct enumerator meaning; // a type has only `type`
	UT_hash_handle hh;
	char name[];
};

static struct name_entry *find(struct name_entry *table, const char *name, size_t length)
{
	struct name_entry *entry;

	HASH_FIND(hh, table, name, length, entry);
	return entry;
}

static void add(struct name_entry **table, const struct enumerator *meaning)
{
	size_t length = strlen(meaning->name);
	struct name_entry *entry = find(*table, meaning->name, length);

	if (!entry) {
		entry = xcalloc(1, sizeof *entry + length + 1);
		memcpy(entry->name, meaning->name, length + 1);
		HASH_ADD_KEYPTR(hh, *table, entry->name, length, entry);
	}
	entry->meaning = (struct enumerator){ entry->name, meaning->value, meaning->type };
}

void name_index_add_enumerator(struct name_index *index, const struct enumerator *enumerator)
{
	add(&index->enumerators, enumerator);
}

void name_index_add_type(struct name_index *index, const char *name, const struct type *type)
{
	add(&index->types, &(struct enumerator){ .name = name, .type = type });
}

const struct enumerator *name_index_find_enumerator(const struct name_index *index,
						    const char *name, size_t length)
{
	const struct name_entry *entry = find(index->enumerators, name, length);

	return entry ? &entry->meaning : NULL;
}

const struct type *name_index_find_type(const struct name_index *index, const char *name)
{
	const struct name_entry *entry = find(index->types, name, strlen(name));

	return entry ? entry->meaning.type : NULL;
}

const struct type *name_index_find_any_type(const struct name_index *index, const char *name)
{
	static const char *const keywords[] = { "", "struct ", "union ", "enum " };
	const struct type *type = NULL;

	for (size_t i = 0; i < LENGTH(keywords) && !type && index->types; i++) {
		char *whole = xasprintf("%s%s", keywords[i], name);

		type = name_index_find_type(index, whole);
		free(whole);
	}
	return type;
}

void name_index_free(struct name_index *index)
{
	HASH_FREE_ALL(index->enumerators, free);
	HASH_FREE_ALL(index->types, free);
}
