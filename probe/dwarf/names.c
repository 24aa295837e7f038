#include "dwarf/names.h"

#include "dwarf/name_hash.h"
#include "dwarf/qualify.h"

// Beside the kinds of names, the index holds these.
enum { KEY_INSTANCE = NAME_ENUMERATOR + 1, KEY_INDEXED_UNIT };

// Of the entries with one name, that of the highest rank counts.
enum rank {
	RANK_DECLARED,
	RANK_UNPLACED, // a variable that is defined, but whose place is not given
	RANK_PRIVATE,  // another unit may mean something else by the name
	RANK_UNIQUE,
};

struct name {
	Dwarf_Die die;
	enum rank rank;
	bool is_ambiguous;
	uint64_t fingerprint; // equal for entries that mean the same
};

struct indexer {
	struct debug_info *info;
	const void *owner; // the unit whose names these are, or NULL for the whole file
	VEC(Dwarf_Die) pending_units;
	enum language language;
	Dwarf_Die enumeration;
	uint64_t scopes[DIE_DEPTH_MAX + 2]; // by depth: the hash of a prefix such as "app::"
};

bool variable_is_placed(Dwarf_Die *variable)
{
	return dwarf_hasattr(variable, DW_AT_location) ||
	       dwarf_hasattr(variable, DW_AT_const_value);
}

static uint64_t key_of(const void *owner, int kind, uint64_t name_hash)
{
	return hash_number(name_hash, (uintptr_t)owner * 8 + kind);
}

static void add_name(struct indexer *indexer, int kind, uint64_t name_hash, struct name name)
{
	uint64_t key = key_of(indexer->owner, kind, name_hash);
	struct name *known = hashed_find(&indexer->info->names, key);

	if (!known)
		hashed_add(&indexer->info->names, key, xmemdup(&name, sizeof name));
	else if (name.rank > known->rank)
		*known = name;
	else if (name.rank == RANK_PRIVATE && known->rank == RANK_PRIVATE)
		known->is_ambiguous |= name.fingerprint != known->fingerprint;
}

// C lets each source file define a name in its own way, and C++ does not.
static enum rank rank_of_type(const struct indexer *indexer)
{
	return indexer->language == LANGUAGE_C || indexer->language == LANGUAGE_OTHER ? RANK_PRIVATE
										      : RANK_UNIQUE;
}

static uint64_t fingerprint_of_tag(Dwarf_Die *die)
{
	Dwarf_Die first;

	return hash_name(die_number(die, DW_AT_byte_size, 0),
			 dwarf_child(die, &first) ? "" : dwarf_diename(&first) ?: "");
}

// A struct may be only declared in some units, so its name stands for it.
static uint64_t fingerprint_of_typedef(Dwarf_Die *die)
{
	Dwarf_Die type;

	if (dwarf_peel_type(die, &type))
		return 0;
	if (tag_is_composite(dwarf_tag(&type)) && dwarf_diename(&type))
		return hash_name(0, dwarf_diename(&type));
	return fingerprint_of_tag(&type);
}

static void add_variable(struct indexer *indexer, Dwarf_Die *die, uint64_t name_hash)
{
	struct name name = { *die,
			     dwarf_hasattr(die, DW_AT_declaration) ? RANK_DECLARED : RANK_UNPLACED,
			     false, hash_die(die) };
	Dwarf_Die origin = *die;

	die_find_origin(&origin);
	if (variable_is_placed(die))
		name.rank = die_has_flag(&origin, DW_AT_external) ? RANK_UNIQUE : RANK_PRIVATE;
	if (dwarf_hasattr(die, DW_AT_const_value))
		name.fingerprint = die_number(die, DW_AT_const_value, 0);
	add_name(indexer, NAME_VARIABLE, name_hash, name);
	if (variable_is_placed(die) && dwarf_hasattr(die, DW_AT_abstract_origin)) {
		name.rank = RANK_UNIQUE;
		add_name(indexer, KEY_INSTANCE, hash_die(&origin), name);
	}
}

static void add_enumerator(struct indexer *indexer, Dwarf_Die *die, unsigned int depth)
{
	const char *text = dwarf_diename(die);
	struct name name = { indexer->enumeration, rank_of_type(indexer), false,
			     die_number(die, DW_AT_const_value, 0) };

	if (!text || !depth || !name.die.addr)
		return;
	add_name(indexer, NAME_ENUMERATOR, hash_name(indexer->scopes[depth], text), name);
	if (!die_has_flag(&name.die, DW_AT_enum_class))
		add_name(indexer, NAME_ENUMERATOR, hash_name(indexer->scopes[depth - 1], text),
			 name);
}

static void add_unit(struct indexer *indexer, Dwarf_Die *unit)
{
	uint64_t key = key_of(indexer->owner, KEY_INDEXED_UNIT, hash_die(unit));

	if (hashed_find(&indexer->info->names, key))
		return;
	hashed_add(&indexer->info->names, key, xcalloc(1, sizeof(struct name)));
	vec_push(&indexer->pending_units, *unit);
}

// An entry that completes an earlier one has the name that the earlier one has in its own scope.
static int hash_qualified(struct indexer *indexer, Dwarf_Die *die, const char *name,
			  unsigned int depth, uint64_t *hash)
{
	char *qualified;
	int error;

	*hash = hash_name(indexer->scopes[depth], name);
	if (!dwarf_hasattr(die, DW_AT_specification) && !dwarf_hasattr(die, DW_AT_abstract_origin))
		return 0;
	if ((error = qualify_name(indexer->info, die, NAME_AS_TYPED, &qualified)))
		return error;
	*hash = hash_name(HASH_START, qualified);
	free(qualified);
	return 0;
}

static int index_entry(void *context, Dwarf_Die *die, unsigned int depth)
{
	struct indexer *indexer = context;
	int tag = dwarf_tag(die), error;
	bool is_variable = tag == DW_TAG_variable ||
			   (tag == DW_TAG_member && dwarf_hasattr(die, DW_AT_declaration));
	bool is_typedef = tag == DW_TAG_typedef || tag == DW_TAG_base_type;
	bool is_enum = tag == DW_TAG_enumeration_type;
	uint64_t hash = 0;
	Dwarf_Die imported;
	const char *name;

	if (tag == DW_TAG_imported_unit && die_follow(die, DW_AT_import, &imported))
		add_unit(indexer, &imported);
	if (tag == DW_TAG_enumerator)
		add_enumerator(indexer, die, depth);
	if (!is_variable && !is_typedef && !is_enum && !tag_is_scope(tag))
		return WALK_ON;
	if ((name = dwarf_diename(die)) &&
	    (error = hash_qualified(indexer, die, name, depth, &hash)))
		return error;

	if (name && is_variable)
		add_variable(indexer, die, hash);
	else if (name && is_typedef)
		add_name(indexer, NAME_TYPEDEF, hash,
			 (struct name){ *die, rank_of_type(indexer), false,
					fingerprint_of_typedef(die) });
	else if (name && tag != DW_TAG_namespace && !dwarf_hasattr(die, DW_AT_declaration))
		add_name(indexer, NAME_TAG, hash,
			 (struct name){ *die, rank_of_type(indexer), false,
					fingerprint_of_tag(die) });
	if (is_variable || is_typedef)
		return WALK_ON;
	if (is_enum)
		indexer->enumeration = *die;
	indexer->scopes[depth + 1] =
		scope_is_transparent(die) ? indexer->scopes[depth] : hash_text(hash, "::");
	return WALK_INTO;
}

static int index_unit(struct debug_info *info, const void *owner, Dwarf_Die *unit)
{
	struct indexer indexer = { info, owner, .language = die_language(unit),
				   .scopes = { HASH_START } };
	int error = 0;

	add_unit(&indexer, unit);
	while (!error && indexer.pending_units.count) {
		Dwarf_Die next = indexer.pending_units.items[--indexer.pending_units.count];

		error = die_walk(&info->data, &next, index_entry, &indexer);
	}
	vec_free(&indexer.pending_units);
	return error;
}

static int index_next_unit(struct debug_info *info)
{
	struct unit_cursor *cursor = &info->indexed_units;
	int status = units_check_all(&info->data) ?: units_next(&info->data, cursor);

	if (status < 0)
		return status;
	info->has_indexed_all = !status;
	// A partial unit is read with the first that imports it, which tells its language.
	return !status || !cursor->die.addr || cursor->type == DW_UT_partial
		       ? 0
		       : index_unit(info, NULL, &cursor->die);
}

static int find_key(struct debug_info *info, Dwarf_Die *unit, int kind, uint64_t hash,
		    const struct name **name)
{
	uint64_t key = key_of(unit ? unit->addr : NULL, kind, hash);
	int error = unit ? index_unit(info, unit->addr, unit) : 0;

	while (!error) {
		*name = hashed_find(&info->names, key);
		if (unit || info->has_indexed_all || (*name && (*name)->rank == RANK_UNIQUE))
			return *name ? 0 : -ENOENT;
		error = index_next_unit(info);
	}
	return error;
}

int names_find(struct debug_info *info, Dwarf_Die *unit, enum name_kind kind, const char *name,
	       Dwarf_Die *found)
{
	const struct name *entry;
	int error = find_key(info, unit, kind, hash_name(HASH_START, name), &entry);

	if (error)
		return error;
	if (entry->is_ambiguous)
		return diag_error(
			ENOTUNIQ, "several source files of %s have their own '%.200s'; %s",
			info->data.path, name,
			kind == NAME_VARIABLE ? "use a probe in the one that you mean"
					      : "declare the one that you mean in a --sig file");
	*found = entry->die;
	return 0;
}

int names_find_definition(struct debug_info *info, Dwarf_Die *die)
{
	Dwarf_Attribute signature;
	Dwarf_Die unit;
	char *name;
	int error;

	if (dwarf_attr(die, DW_AT_signature, &signature))
		return dwarf_formref_die(&signature, die) ? 0 : -ENOENT;
	if (!dwarf_hasattr(die, DW_AT_declaration))
		return 0;
	if ((error = qualify_name(info, die, NAME_AS_TYPED, &name)))
		return error;
	error = name && dwarf_diecu(die, &unit, NULL, NULL)
			? names_find(info, &unit, NAME_TAG, name, die)
			: -ENOENT;
	if (name && error == -ENOENT)
		error = names_find(info, NULL, NAME_TAG, name, die);
	free(name);
	return error;
}

int names_find_instance(struct debug_info *info, Dwarf_Die *variable)
{
	Dwarf_Die origin = *variable;
	const struct name *entry;
	int error;

	die_find_origin(&origin);
	if (!(error = find_key(info, NULL, KEY_INSTANCE, hash_die(&origin), &entry)))
		*variable = entry->die;
	return error;
}
