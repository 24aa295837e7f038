#include "dwarf/name_hash.h"

#include "dwarf/state.h"

#include <ctype.h>
#include <string.h>

// Only so much of a name is hashed, as any number of entries can share one long text.
enum { NAME_LENGTH_MAX = 1 << 12 };

// These may stand in any order, so they are added up. "int" is implied by the others.
static bool add_keyword(uint64_t *keywords, const char *word, size_t length)
{
	static const char *const list[] = { "int", "const", "unsigned", "short", "long", "char" };

	for (size_t i = 0; i < LENGTH(list); i++) {
		if (*list[i] == *word && !strncmp(list[i], word, length) && !list[i][length]) {
			*keywords += i ? 1ULL << 4 * i : 0;
			*keywords |= strcmp(list[i], "const") != 0;
			return true;
		}
	}
	return false;
}

uint64_t hash_name(uint64_t prefix, const char *name)
{
	const char *end = name + strnlen(name, NAME_LENGTH_MAX);
	uint64_t hash = prefix, keywords = 0;

	if (!memchr(name, '<', end - name))
		return hash_bytes(hash, name, end - name);
	while (name < end) {
		size_t length = 0, kept;

		while (name + length < end &&
		       (isalnum((uint8_t)name[length]) || name[length] == '_'))
			length++;
		kept = isdigit((uint8_t)*name) ? MIN(length, strcspn(name, "uUlL,>")) : length;
		if (length && !add_keyword(&keywords, name, length))
			hash = hash_bytes(hash, name, kept);
		if (!length && *name != ' ') {
			hash = hash_bytes(keywords ? hash_number(hash, keywords) : hash, name, 1);
			keywords = 0;
		}
		name += length ?: 1;
	}
	return hash;
}
