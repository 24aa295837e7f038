#include "query/enum_index.h"

#include "common/hash.h"

struct enum_entry {
	struct enumerator meaning; // a type has only `type`
	UT_hash_handle hh;
	char name[];
};

static struct enum_entry *find(struct enum_entry *table, const char *name, size_t length)
{
	struct enum_entry *entry;

	HASH_FIND(hh, table, name, length, entry);
	return entry;
}

static void add(struct enum_entry **table, const struct enumerator *meaning)
{
	size_t length = strlen(meaning->name);
	struct enum_entry *entry = find(*table, meaning->name, length);

	if (!entry) {
		entry = xcalloc(1, sizeof *entry + length + 1);
		memcpy(entry->name, meaning->name, length + 1);
		HASH_ADD_KEYPTR(hh, *table, entry->name, length, entry);
	}
	entry->meaning = (struct enumerator){ entry->name, meaning->value, meaning->type };
}

void enum_index_add_enumerator(struct enum_index *index, const struct enumerator *enumerator)
{
	add(&index->enumerators, enumerator);
}

void enum_index_add_type(struct enum_index *index, const char *name, const struct type *type)
{
	add(&index->types, &(struct enumerator){ .name = name, .type = type });
}

const struct enumerator *enum_index_find_enumerator(const struct enum_index *index,
						    const char *name, size_t length)
{
	const struct enum_entry *entry = find(index->enumerators, name, length);

	return entry ? &entry->meaning : NULL;
}

const struct type *enum_index_find_type(const struct enum_index *index, const char *name)
{
	const struct enum_entry *entry = find(index->types, name, strlen(name));

	return entry ? entry->meaning.type : NULL;
}

const struct type *enum_index_find_any_type(const struct enum_index *index, const char *name)
{
	static const char *const keywords[] = { "", "struct ", "union ", "enum " };
	const struct type *type = NULL;

	for (size_t i = 0; i < LENGTH(keywords) && !type; i++) {
		char *whole = xasprintf("%s%s", keywords[i], name);

		type = enum_index_find_type(index, whole);
		free(whole);
	}
	return type;
}

void enum_index_free(struct enum_index *index)
{
	HASH_FREE_ALL(index->enumerators, free);
	HASH_FREE_ALL(index->types, free);
}
