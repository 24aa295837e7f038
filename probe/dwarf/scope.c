#include "dwarf/scope.h"

#include "dwarf/qualify.h"

#include <string.h>

enum { FUNCTION_RANGES_MAX = 1 << 22, ABSTRACT_ORIGINS_MAX = 4 };

struct function_range {
	struct address_range range;
	Dwarf_Die die;
};

typedef VEC(struct function_range) function_ranges;

// A function may lie within another, as a lambda or a local class's method does.
static int add_function(void *context, Dwarf_Die *die, unsigned int depth)
{
	function_ranges *functions = context;
	int tag = dwarf_tag(die);

	(void)depth;
	if (tag != DW_TAG_subprogram)
		return tag_is_scope(tag) || tag == DW_TAG_lexical_block || tag == DW_TAG_module
			       ? WALK_INTO
			       : WALK_ON;
	if (dwarf_hasattr(die, DW_AT_declaration))
		return WALK_ON;
	for (struct die_ranges ranges = { .die = die }; die_next_range(&ranges);) {
		if (functions->count == FUNCTION_RANGES_MAX)
			return WALK_STOP;
		vec_push(functions, (struct function_range){ ranges.range, *die });
	}
	return WALK_INTO;
}

static void free_functions(void *item)
{
	function_ranges *functions = item;

	vec_free(functions);
	free(functions);
}

void scope_forget_functions(struct debug_info *info)
{
	hashed_free(&info->functions_by_unit, free_functions);
}

static int find_function(struct scope *scope)
{
	struct debug_info *info = scope->place->info;
	function_ranges *functions = hashed_find(&info->functions_by_unit, hash_die(&scope->unit));
	const struct function_range *found;

	if (!functions) {
		functions = xcalloc(1, sizeof *functions);

		int status = die_walk(&info->data, &scope->unit, add_function, functions);
		if (status) {
			free_functions(functions);
			return status < 0 ? status
					  : debug_data_refuse(&info->data,
							      "a unit has too many functions");
		}
		vec_sort_ranges(functions);
		hashed_add(&info->functions_by_unit, hash_die(&scope->unit), functions);
	}
	if ((found = vec_find_range(functions, scope->place->address)))
		vec_push(&scope->levels, found->die);
	return 0;
}

static bool is_block(Dwarf_Die *die)
{
	int tag = dwarf_tag(die);

	return tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine ||
	       tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
}

static int enter_covering_block(void *context, Dwarf_Die *die, unsigned int depth)
{
	struct scope *scope = context;

	if (depth + 1 < scope->levels.count)
		return WALK_STOP;
	if (!is_block(die) || !die_covers(die, scope->place->address))
		return WALK_ON;
	vec_push(&scope->levels, *die);
	return WALK_INTO;
}

// An inlined copy's entry may lie outside its ranges, or within a deeper copy's too.
static int enter_towards_copy(void *context, Dwarf_Die *die, unsigned int depth)
{
	struct scope *scope = context;

	if (!is_block(die))
		return WALK_ON;
	scope->levels.count = depth + 1;
	vec_push(&scope->levels, *die);
	return die->addr == scope->place->inlined_die ? WALK_STOP : WALK_INTO;
}

int scope_find(struct scope *scope, const struct debug_place *place)
{
	struct debug_info *info = place->info;
	int status = debug_info_open(info);

	*scope = (struct scope){ .place = place };
	if (status)
		return status;
	if ((status = units_find(&info->data, place->address, &scope->unit)))
		return status;
	if ((status = find_function(scope)) || !scope->levels.count || place->kind != PLACE_WITHIN)
		return status;

	Dwarf_Die function = scope->levels.items[0];
	status = die_walk(&info->data, &function,
			  place->inlined_die ? enter_towards_copy : enter_covering_block, scope);
	if (place->inlined_die && status != WALK_STOP)
		scope->levels.count = 0;
	for (size_t i = 0; i < scope->levels.count; i++)
		if (dwarf_tag(&scope->levels.items[i]) == DW_TAG_inlined_subroutine)
			scope->innermost_function = i;
	return MIN(status, 0);
}

void scope_free(struct scope *scope)
{
	vec_free(&scope->levels);
}

struct lister {
	declaration_list *declarations;
	struct declaration next;
};

static int add_declaration(void *context, Dwarf_Die *die, unsigned int depth)
{
	struct lister *lister = context;
	int tag = dwarf_tag(die);

	(void)depth;
	if (tag == DW_TAG_GNU_formal_parameter_pack)
		return WALK_INTO;
	lister->next.die = *die;
	if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter || tag == DW_TAG_typedef ||
	    tag == DW_TAG_enumeration_type || tag == DW_TAG_unspecified_parameters ||
	    tag_is_composite(tag))
		vec_push(lister->declarations, lister->next);
	return WALK_ON;
}

int scope_list(const struct scope *scope, size_t level, declaration_list *declarations)
{
	struct lister lister = { declarations, { .level = level } };
	Dwarf_Die die = scope->levels.items[level];
	Dwarf_Attribute origin;

	for (int i = 0;; i++) {
		int error = die_walk(&scope->place->info->data, &die, add_declaration, &lister);

		if (error || i == ABSTRACT_ORIGINS_MAX ||
		    !dwarf_formref_die(dwarf_attr(&die, DW_AT_abstract_origin, &origin), &die))
			return error;
		lister.next.is_abstract = true;
	}
}

// DWARF gives a local its whole block, and a place in the frame whose contents are garbage until
// the declaration has run. Only the lines tell.
bool scope_is_before(const struct scope *scope, const struct declaration *local)
{
	Dwarf_Die unit = scope->unit, die = local->die;
	const char *file, *own_file;
	Dwarf_Line *line;
	int number;

	if (scope->place->kind != PLACE_WITHIN || dwarf_tag(&die) != DW_TAG_variable ||
	    local->level < scope->innermost_function)
		return false;
	if (!(line = dwarf_getsrc_die(&unit, scope->place->address)) ||
	    dwarf_lineno(line, &number) ||
	    (uint64_t)number >= die_number(&die, DW_AT_decl_line, 0) ||
	    (uint64_t)number <
		    die_number(&scope->levels.items[scope->innermost_function], DW_AT_decl_line, 1))
		return false;
	file = dwarf_linesrc(line, NULL, NULL);
	own_file = die_declaring_file(&die);
	return file && own_file && !strcmp(basename(file), basename(own_file));
}
