// What a debug_info has read so far, for the files of this folder.
#pragma once

#include "dwarf/arch.h"
#include "dwarf/debug_info.h"
#include "dwarf/die.h"
#include "dwarf/location.h"
#include "dwarf/units.h"

// A relocation that has the dynamic linker fill a word of the global offset table.
struct got_slot {
	enum { SLOT_ADDRESS, SLOT_THREAD_OFFSET, SLOT_MODULE, SLOT_TLS_DESCRIPTOR } kind;
	uint64_t address;
	const char *import; // the name of its symbol, if that is in another file; or NULL
	uint64_t target;    // otherwise a link-time address, or an offset among the thread-locals
};

typedef VEC(struct got_slot) got_slot_list;

struct debug_info {
	struct usdt_file *file;
	const struct image *image;
	const struct arch *arch; // NULL if the machine is not known
	struct debug_data data;
	bool has_tried_to_open, has_tried_eh_frame;
	int open_error;
	struct diag_message open_message;
	char *why_missing;
	Dwarf_CFI *eh_frame;
	location_pool locations; // and other small things that last as long

	// got_slots.c
	got_slot_list slots;
	bool has_read_slots;

	// thread_locals.c
	int64_t module_list_distance;
	bool has_sought_module_list;

	// types.c
	struct debug_enumerations *enumerations;
	type_pool types;
	struct index types_by_die;
	unsigned int type_depth;

	// names.c
	struct index names;
	struct unit_cursor indexed_units;
	bool has_indexed_all;

	// qualify.c
	struct index scopes_by_unit;
	size_t scope_count;

	// scope.c
	struct index functions_by_unit;

	// parameters.c
	struct index units_without_types;
};

// FNV-1a. Indexes here take equal hashes for equal keys, which is safe with 64 bits.
#define HASH_START 0xcbf29ce484222325ULL
uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size);
uint64_t hash_text(uint64_t hash, const char *text);
uint64_t hash_number(uint64_t hash, uint64_t number);

static inline uint64_t hash_die(const Dwarf_Die *die)
{
	return hash_number(HASH_START, (uintptr_t)die->addr);
}

// The item with this hash, or NULL.
void *hashed_find(struct index *index, uint64_t hash);
// Does nothing if the index has the hash already.
void hashed_add(struct index *index, uint64_t hash, void *item);
// `free_item` may be NULL.
void hashed_free(struct index *index, void (*free_item)(void *item));

enum language {
	LANGUAGE_OTHER,
	LANGUAGE_C,
	LANGUAGE_CXX,
	LANGUAGE_RUST,
	LANGUAGE_GO,
	LANGUAGE_ASM
};

// That of the entry's unit. The partial units of dwz have none.
enum language die_language(Dwarf_Die *die);
