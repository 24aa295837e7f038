// Finds the copies of inlined functions, which only DWARF knows of.
//
// A first pass through all units finds those that have a wanted copy, and keeps none in memory.
// Only those are then read again.
#include "dwarf/qualify.h"
#include "dwarf/section.h"

struct inlined_function {
	char *name; // NULL if it is not wanted
	const char *linkage_name;
};

// With link-time optimisation, a unit has copies of functions that later units name.
struct forward_reference {
	Dwarf_Off origin;
	size_t unit; // an index into the search's units
};

typedef VEC(struct forward_reference) reference_list;

struct searched_unit {
	Dwarf_Die die;
	bool has_wanted_copy;
};

struct copy_search {
	struct debug_info *info;
	bool (*wants)(void *context, const struct debug_inlined_copy *function);
	int (*handler)(void *context, const struct debug_inlined_copy *copy);
	void *context;
	struct index functions;		      // by the entry of each abstract origin
	Dwarf_Die callers[DIE_DEPTH_MAX + 2]; // by depth: the function around the entries there
	VEC(struct searched_unit) units;
	bool is_first_pass;
	VEC(reference_list) references; // by the chunk of .debug_info that has their origin
	size_t followed_count;		// of those chunks
	struct index referred_to;	// by the current unit
};

static void free_function(void *item)
{
	free(((struct inlined_function *)item)->name);
	free(item);
}

static int find_function(struct copy_search *search, Dwarf_Die *origin,
			 struct inlined_function **function)
{
	int error;

	if ((*function = hashed_find(&search->functions, hash_die(origin))))
		return 0;
	*function = xcalloc(1, sizeof **function);
	hashed_add(&search->functions, hash_die(origin), *function);
	if ((error = qualify_name(search->info, origin, NAME_AS_DECLARED, &(*function)->name)))
		return error;
	(*function)->linkage_name = die_linkage_name(origin);
	if ((*function)->name &&
	    !search->wants(search->context, &(struct debug_inlined_copy){
						    .name = (*function)->name,
						    .linkage_name = (*function)->linkage_name })) {
		free((*function)->name);
		(*function)->name = NULL;
	}
	return 0;
}

// gcc may split a function, and inline the part back into the rest. That copy is no call, and has
// the function's own declaration for the place of one.
static bool is_own_part(Dwarf_Die *copy, Dwarf_Die caller)
{
	Dwarf_Die origin = *copy;

	if (!caller.addr)
		return false;
	die_find_origin(&origin);
	die_find_origin(&caller);
	return origin.addr == caller.addr &&
	       die_number(copy, DW_AT_call_line, 0) == die_number(copy, DW_AT_decl_line, 1) &&
	       die_number(copy, DW_AT_call_column, 0) == die_number(copy, DW_AT_decl_column, 0);
}

static void put_off(struct copy_search *search, struct forward_reference reference)
{
	size_t chunk = reference.origin / SECTION_CHUNK_SIZE;

	while (search->references.count <= chunk)
		vec_push(&search->references, (reference_list){ 0 });
	vec_push(&search->references.items[chunk], reference);
}

// Marks the unit if the function at `origin` is wanted, now or once the pass has come to its name.
static int consider_origin(struct copy_search *search, Dwarf_Die *origin, size_t unit)
{
	struct inlined_function *function = hashed_find(&search->functions, hash_die(origin));
	Dwarf_Off ahead = function ? 0 : units_origin_ahead(&search->info->data, *origin, true);
	int error;

	if (ahead) {
		put_off(search, (struct forward_reference){ ahead, unit });
		return 0;
	}
	if (!function && (error = find_function(search, origin, &function)))
		return error;
	search->units.items[unit].has_wanted_copy |= !!function->name;
	return 0;
}

static int consider_copy(struct copy_search *search, Dwarf_Die *die)
{
	Dwarf_Off ahead = units_origin_ahead(&search->info->data, *die, false);
	uint64_t hash = hash_number(HASH_START, ahead);
	size_t unit = search->units.count - 1;
	Dwarf_Die origin;

	if (!ahead)
		return die_follow(die, DW_AT_abstract_origin, &origin)
			       ? consider_origin(search, &origin, unit)
			       : 0;
	if (!hashed_find(&search->referred_to, hash)) {
		hashed_add(&search->referred_to, hash, search);
		put_off(search, (struct forward_reference){ ahead, unit });
	}
	return 0;
}

// Follows the references into the chunks before `end`.
static int follow_references(struct copy_search *search, size_t end)
{
	struct debug_data *data = &search->info->data;
	int error = 0;

	while (!error && search->followed_count < MIN(end, search->references.count)) {
		reference_list *kept = &search->references.items[search->followed_count++];
		reference_list references = *kept;
		Dwarf_Die origin;

		*kept = (reference_list){ 0 };
		vec_each(reference, &references)
			if (!error)
				error = dwarf_offdie(data->own.dwarf, reference->origin, &origin)
						? consider_origin(search, &origin, reference->unit)
						: debug_data_refuse(data, NULL);
		vec_free(&references);
	}
	return error;
}

static int hand_over_copy(struct copy_search *search, Dwarf_Die *die, unsigned int depth)
{
	struct inlined_function *function;
	struct debug_inlined_copy copy;
	Dwarf_Die origin;
	int error;

	if (!die_follow(die, DW_AT_abstract_origin, &origin))
		return 0;
	if ((error = find_function(search, &origin, &function)) || !function->name)
		return error;
	copy = (struct debug_inlined_copy){ function->name, function->linkage_name, 0, die->addr };
	if (is_own_part(die, search->callers[depth]) || !die_find_entry(die, &copy.entry) ||
	    !image_is_code(search->info->image, copy.entry))
		return 0;
	return MIN(search->handler(search->context, &copy), 0);
}

static int visit(void *context, Dwarf_Die *die, unsigned int depth)
{
	struct copy_search *search = context;
	int tag = dwarf_tag(die);

	search->callers[depth + 1] = tag == DW_TAG_lexical_block ? search->callers[depth] : *die;
	if (tag == DW_TAG_inlined_subroutine)
		return (search->is_first_pass ? consider_copy(search, die)
					      : hand_over_copy(search, die, depth))
			       ?: WALK_INTO;
	if (tag != DW_TAG_subprogram)
		return tag == DW_TAG_lexical_block || tag == DW_TAG_module || tag_is_scope(tag)
			       ? WALK_INTO
			       : WALK_ON;
	// The copies in a function that the linker has discarded have addresses near 0.
	if (dwarf_hasattr(die, DW_AT_low_pc) || dwarf_hasattr(die, DW_AT_ranges))
		return die_next_range(&(struct die_ranges){ .die = die }) ? WALK_INTO : WALK_ON;
	return dwarf_hasattr(die, DW_AT_declaration) ? WALK_ON : WALK_INTO;
}

static bool has_code(struct unit_cursor *cursor)
{
	return cursor->type == DW_UT_compile && (dwarf_hasattr(&cursor->die, DW_AT_low_pc) ||
						 dwarf_hasattr(&cursor->die, DW_AT_ranges));
}

static int find_units(struct copy_search *search)
{
	struct debug_data *data = &search->info->data;
	uint64_t ranges_before = die_ranges_read();
	struct unit_cursor cursor = { 0 };
	int status;

	while ((status = units_next(data, &cursor)) > 0) {
		if (has_code(&cursor)) {
			vec_push(&search->units, (struct searched_unit){ cursor.die, false });
			status = die_walk(data, &cursor.die, visit, search)
					 ?: die_check_ranges_read(data, ranges_before);
			hashed_free(&search->referred_to, NULL);
		}
		if (status < 0 ||
		    (status = follow_references(search, data->own.checked_to / SECTION_CHUNK_SIZE)))
			return status;
		qualify_trim(search->info);
	}
	return status ?: follow_references(search, SIZE_MAX);
}

int debug_each_inlined_copy(struct debug_info *info,
			    bool (*wants)(void *context, const struct debug_inlined_copy *function),
			    int (*handler)(void *context, const struct debug_inlined_copy *copy),
			    void *context)
{
	struct copy_search search = { info, wants, handler, context, .is_first_pass = true };
	int error = debug_info_open(info) ?: find_units(&search);

	search.is_first_pass = false;
	vec_each(unit, &search.units)
		if (!error && unit->has_wanted_copy)
			error = die_walk(&info->data, &unit->die, visit, &search);
	hashed_free(&search.functions, free_function);
	vec_each(references, &search.references)
		vec_free(references);
	vec_free(&search.references);
	vec_free(&search.units);
	return error ?: debug_data_check(&info->data);
}
