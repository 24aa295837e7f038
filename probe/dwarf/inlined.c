// Finds the copies of inlined functions, which only DWARF knows of.
#include "dwarf/qualify.h"

struct inlined_function {
	char *name; // NULL if it is not wanted
	const char *linkage_name;
};

struct copy_search {
	struct debug_info *info;
	bool (*wants)(void *context, const struct debug_inlined_copy *function);
	int (*handler)(void *context, const struct debug_inlined_copy *copy);
	void *context;
	struct index functions;		      // by the entry of each abstract origin
	Dwarf_Die callers[DIE_DEPTH_MAX + 2]; // by depth: the function around the entries there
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

static int visit_copy(struct copy_search *search, Dwarf_Die *die, unsigned int depth)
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
		return visit_copy(search, die, depth) ?: WALK_INTO;
	if (tag != DW_TAG_subprogram)
		return tag == DW_TAG_lexical_block || tag == DW_TAG_module || tag_is_scope(tag)
			       ? WALK_INTO
			       : WALK_ON;
	// The copies in a function that the linker has discarded have addresses near 0.
	if (dwarf_hasattr(die, DW_AT_low_pc) || dwarf_hasattr(die, DW_AT_ranges))
		return die_next_range(&(struct die_ranges){ .die = die }) ? WALK_INTO : WALK_ON;
	return dwarf_hasattr(die, DW_AT_declaration) ? WALK_ON : WALK_INTO;
}

int debug_each_inlined_copy(struct debug_info *info,
			    bool (*wants)(void *context, const struct debug_inlined_copy *function),
			    int (*handler)(void *context, const struct debug_inlined_copy *copy),
			    void *context)
{
	struct copy_search search = { info, wants, handler, .context = context };
	int error = debug_info_open(info), status = 0;
	Dwarf_Die unit;
	uint8_t type;

	for (Dwarf_CU *cursor = NULL;
	     !error && !(status = dwarf_get_units(info->data.dwarf, cursor, &cursor, NULL, &type,
						  &unit, NULL));)
		if (type == DW_UT_compile &&
		    (dwarf_hasattr(&unit, DW_AT_low_pc) || dwarf_hasattr(&unit, DW_AT_ranges)))
			error = die_walk(&info->data, &unit, visit, &search);
	hashed_free(&search.functions, free_function);
	if (status < 0)
		return debug_data_refuse(&info->data, NULL);
	return error ?: debug_data_check(&info->data);
}
