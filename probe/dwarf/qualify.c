// Entries do not know their parents, so a unit's namespaces and classes are listed on first need.
#include "dwarf/qualify.h"

#include <string.h>

// With more scopes than this in all lists, the lists are dropped, and made again as needed.
enum { SCOPES_KEPT_MAX = 1 << 21, SCOPES_KEPT_IN_PASS_MAX = 1 << 15 };
enum { QUALIFIERS_MAX = 64, QUALIFIED_LENGTH_MAX = 1 << 16 };

#define NO_SCOPE SIZE_MAX

struct named_scope {
	Dwarf_Die die;
	const void *end; // the first entry after its children, or NULL at the unit's end
	size_t parent;
	unsigned int depth;
};

struct unit_scopes {
	VEC(struct named_scope) list; // in the order of the unit
	size_t innermost_open;
};

bool scope_is_transparent(Dwarf_Die *scope)
{
	return !dwarf_diename(scope) || die_has_flag(scope, DW_AT_export_symbols);
}

static int list_scope(void *context, Dwarf_Die *die, unsigned int depth)
{
	struct unit_scopes *scopes = context;

	while (scopes->innermost_open != NO_SCOPE &&
	       scopes->list.items[scopes->innermost_open].depth >= depth) {
		scopes->list.items[scopes->innermost_open].end = die->addr;
		scopes->innermost_open = scopes->list.items[scopes->innermost_open].parent;
	}
	if (!tag_is_scope(dwarf_tag(die)) || dwarf_haschildren(die) <= 0)
		return WALK_ON;
	vec_push(&scopes->list, (struct named_scope){ *die, NULL, scopes->innermost_open, depth });
	scopes->innermost_open = scopes->list.count - 1;
	return WALK_INTO;
}

static void free_scopes(void *item)
{
	struct unit_scopes *scopes = item;

	vec_free(&scopes->list);
	free(scopes);
}

void qualify_free(struct debug_info *info)
{
	hashed_free(&info->scopes_by_unit, free_scopes);
	info->scope_count = 0;
}

void qualify_trim(struct debug_info *info)
{
	if (info->scope_count > SCOPES_KEPT_IN_PASS_MAX)
		qualify_free(info);
}

static int scopes_of(struct debug_info *info, Dwarf_Die *unit, struct unit_scopes **scopes)
{
	int error;

	if ((*scopes = hashed_find(&info->scopes_by_unit, hash_die(unit))))
		return 0;
	if (info->scope_count > SCOPES_KEPT_MAX)
		qualify_free(info);
	*scopes = xcalloc(1, sizeof **scopes);
	(*scopes)->innermost_open = NO_SCOPE;
	if ((error = die_walk(&info->data, unit, list_scope, *scopes))) {
		free_scopes(*scopes);
		return error;
	}
	info->scope_count += (*scopes)->list.count;
	hashed_add(&info->scopes_by_unit, hash_die(unit), *scopes);
	return 0;
}

// Replaces an entry by the namespace or class around it. Returns 1, or 0 if there is none.
static int step_out(struct debug_info *info, Dwarf_Die *die)
{
	struct unit_scopes *scopes;
	size_t low = 0, high;
	Dwarf_Die unit;
	int error;

	die_find_origin(die);
	if (die_language(die) == LANGUAGE_C || !dwarf_diecu(die, &unit, NULL, NULL))
		return 0;
	if ((error = scopes_of(info, &unit, &scopes)))
		return error;
	for (high = scopes->list.count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (scopes->list.items[middle].die.addr < die->addr)
			low = middle + 1;
		else
			high = middle;
	}
	for (size_t i = low ? low - 1 : NO_SCOPE; i != NO_SCOPE; i = scopes->list.items[i].parent) {
		const struct named_scope *scope = &scopes->list.items[i];

		if (!scope->end || die->addr < scope->end) {
			*die = scope->die;
			return 1;
		}
	}
	return 0;
}

int qualify_name(struct debug_info *info, Dwarf_Die *die, enum name_style style, char **name)
{
	const char *own = dwarf_diename(die);
	Dwarf_Die scope = *die;
	int status = 0;

	*name = own ? xstrndup(own, strnlen(own, QUALIFIED_LENGTH_MAX)) : NULL;
	for (int i = 0; own && i < QUALIFIERS_MAX && strlen(*name) < QUALIFIED_LENGTH_MAX &&
			(status = step_out(info, &scope)) > 0;
	     i++) {
		const char *qualifier = dwarf_diename(&scope);
		char *inner = *name;

		if (!qualifier && dwarf_tag(&scope) == DW_TAG_namespace)
			qualifier = "(anonymous namespace)";
		if (!qualifier || (style == NAME_AS_TYPED && scope_is_transparent(&scope)))
			continue;
		*name = xasprintf("%.*s::%s", QUALIFIED_LENGTH_MAX, qualifier, inner);
		free(inner);
	}
	if (status >= 0)
		return 0;
	free(*name);
	*name = NULL;
	return status;
}
