#include "dwarf/state.h"

#include <string.h>

uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		hash = (hash ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3;
	return hash;
}

uint64_t hash_text(uint64_t hash, const char *text)
{
	return hash_bytes(hash, text, strlen(text));
}

uint64_t hash_number(uint64_t hash, uint64_t number)
{
	return hash_bytes(hash, &number, sizeof number);
}

static bool is_always_same(const void *item, const void *key)
{
	(void)item;
	(void)key;
	return true;
}

void *hashed_find(struct index *index, uint64_t hash)
{
	return index_find(index, hash, is_always_same, NULL)->item;
}

void hashed_add(struct index *index, uint64_t hash, void *item)
{
	struct index_entry *entry = index_find(index, hash, is_always_same, NULL);

	if (!entry->item)
		index_fill(index, entry, hash, item);
}

void hashed_free(struct index *index, void (*free_item)(void *item))
{
	for (size_t i = 0; free_item && i < index->size; i++)
		if (index->entries[i].item)
			free_item(index->entries[i].item);
	free(index->entries);
	*index = (struct index){ 0 };
}

enum language die_language(Dwarf_Die *die)
{
	// Debian 12's dwarf.h lacks these.
	enum { CXX_17 = 0x2a, CXX_20 = 0x2b, C_17 = 0x2c };
	Dwarf_Die unit;

	switch (dwarf_diecu(die, &unit, NULL, NULL) ? die_number(&unit, DW_AT_language, 0) : 0) {
	case DW_LANG_C89:
	case DW_LANG_C:
	case DW_LANG_C99:
	case DW_LANG_C11:
	case C_17:
		return LANGUAGE_C;
	case DW_LANG_C_plus_plus:
	case DW_LANG_C_plus_plus_03:
	case DW_LANG_C_plus_plus_11:
	case DW_LANG_C_plus_plus_14:
	case CXX_17:
	case CXX_20:
		return LANGUAGE_CXX;
	case DW_LANG_Rust:
		return LANGUAGE_RUST;
	case DW_LANG_Go:
		return LANGUAGE_GO;
	case DW_LANG_Mips_Assembler:
		return LANGUAGE_ASM;
	default:
		return LANGUAGE_OTHER;
	}
}
