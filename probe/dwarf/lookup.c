// Finds what a name means at a place, by the rules of C and C++.
#include "dwarf/globals.h"
#include "dwarf/names.h"
#include "dwarf/parameters.h"
#include "dwarf/pieces.h"
#include "dwarf/qualify.h"
#include "dwarf/types.h"
#include "query/enumeration.h"
#include "query/members.h"

#include <string.h>

enum { PREFIXES_MAX = 32 };

struct lookup {
	struct debug_info *info;
	struct scope scope;
	bool has_unit;
	declaration_list declarations;	// the innermost first
	struct debug_function function; // at a PLACE_ENTRY
};

// It is no failure if no DWARF describes the place: there may be globals and symbols.
static int lookup_begin(struct lookup *lookup, const struct debug_place *place)
{
	struct scope *scope = &lookup->scope;
	int error;

	*lookup = (struct lookup){ .info = place->info };
	error = scope_find(scope, place);
	lookup->has_unit = !error;
	for (size_t level = scope->levels.count; !error && level--;)
		error = scope_list(scope, level, &lookup->declarations);
	return error == -ENOENT ? 0 : error;
}

static int lookup_end(struct lookup *lookup, int error)
{
	vec_free(&lookup->function.parameters);
	vec_free(&lookup->declarations);
	scope_free(&lookup->scope);
	return error ?: debug_data_check(&lookup->info->data);
}

static bool has_name(Dwarf_Die *die, const char *name)
{
	const char *own = dwarf_diename(die);

	return own && !strcmp(own, name);
}

static bool is_local(Dwarf_Die *die)
{
	int tag = dwarf_tag(die);

	return (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter) && dwarf_diename(die) &&
	       !dwarf_hasattr_integrate(die, DW_AT_declaration);
}

// arm64's compilers give a thread-local no location, so its symbol has to tell.
static const struct location *place_by_symbol(const struct lookup *lookup, Dwarf_Die *die,
					      bool must_be_thread_local)
{
	const char *name = die_linkage_name(die) ?: dwarf_diename(die);
	struct data_symbol symbol;

	if (!name ||
	    !globals_find_symbol(lookup->info, name, lookup->scope.place->address, &symbol) ||
	    (must_be_thread_local && !symbol.is_thread_local))
		return NULL;
	return location_in_memory(&lookup->info->locations, symbol.address);
}

static int read_parameter_at_entry(struct lookup *lookup, struct debug_variable *variable)
{
	int error = lookup->function.result.type
			    ? 0
			    : parameters_read(&lookup->scope, &lookup->function);

	vec_each(parameter, &lookup->function.parameters)
		if (parameter->name && !strcmp(parameter->name, variable->name))
			variable->location = parameter->location;
	return error;
}

// A variable that is not yet declared has the location NULL.
static int read_local(struct lookup *lookup, const struct declaration *local,
		      struct debug_variable *variable)
{
	const struct debug_place *place = lookup->scope.place;
	struct frame_view view = { .place = place, .function = lookup->scope.levels.items };
	Dwarf_Die die = local->die;
	int error;

	if (local->is_abstract)
		view.why_no_frame = WHY_OPTIMISED_OUT;
	else if (place->kind != PLACE_WITHIN)
		view.why_no_frame = place->kind == PLACE_ENTRY ? "the function has not set it yet"
							       : WHY_RETURNED;
	*variable = (struct debug_variable){ .name = dwarf_diename(&die),
					     .location = view_variable(&view, &die) };
	if ((error = types_of(lookup->info, &die, &variable->type)))
		return error;
	if (place->kind == PLACE_ENTRY && dwarf_tag(&die) == DW_TAG_formal_parameter)
		return read_parameter_at_entry(lookup, variable);
	if (location_is_in_memory(variable->location) && !variable_has_location_list(&die) &&
	    scope_is_before(&lookup->scope, local))
		variable->location = NULL;
	return 0;
}

// Searches the innermost function, or else the functions that it is inlined into. After -ENOENT,
// the variable has a type if one of that name is declared further down.
static int find_local(struct lookup *lookup, const char *name, bool is_in_caller,
		      struct debug_variable *variable)
{
	vec_each(local, &lookup->declarations) {
		if ((local->level < lookup->scope.innermost_function) != is_in_caller ||
		    !is_local(&local->die) || !has_name(&local->die, name))
			continue;

		int error = read_local(lookup, local, variable);
		if (error || variable->location)
			return error;
		// Its abstract origin comes next, and is the same variable.
		while (local + 1 < lookup->declarations.items + lookup->declarations.count &&
		       local[1].level == local->level)
			local++;
	}
	return -ENOENT;
}

static int find_member(const struct type *type, uint8_t pointer_size, const char *name,
		       struct found_member *member)
{
	const struct found_member *found = NULL;
	member_list members = { 0 };
	int error = type->kind == TYPE_STRUCT ? members_of(type, pointer_size, &members) : 0;

	if (!error && (found = members_find(&members, name)))
		*member = *found;
	vec_free(&members);
	return found ? 0 : error ?: -ENOENT;
}

static const struct term *virtual_base_of(location_pool *pool, const struct term *address,
					  struct virtual_step step, uint8_t pointer_size)
{
	const struct term *derived = term_add(pool, address, (int64_t)step.offset);
	const struct term *entry =
		term_add(pool, term_load(pool, derived, pointer_size), -(int64_t)step.vtable_entry);

	return term_convert(
		pool,
		term_compute(pool, OP_SUM, derived, term_load(pool, entry, pointer_size), false),
		pointer_size, false);
}

static const struct location *bit_field_at(location_pool *pool, const struct term *address,
					   const struct member *member)
{
	unsigned int end = member->bit_offset % 8 + member->bit_size, size = 1;

	if (end > 64)
		return location_unknown(pool, "it spans more than eight bytes");
	while (8 * size < end)
		size *= 2;

	const struct term *at_top =
		term_compute(pool, OP_SHIFT_LEFT, term_load(pool, address, size),
			     term_constant(pool, 64 - end), false);
	return location_of_value(pool, term_compute(pool, OP_SHIFT_RIGHT, at_top,
						    term_constant(pool, 64 - member->bit_size),
						    member->type->is_signed));
}

static int find_member_of_this(struct lookup *lookup, const char *name,
			       struct debug_variable *variable)
{
	uint8_t pointer_size = lookup->info->file->pointer_size;
	location_pool *pool = &lookup->info->locations;
	struct debug_variable self;
	const struct term *address;
	struct found_member found;
	struct member *member = &found.member;
	int error = find_local(lookup, "this", false, &self);

	if (error || self.type->kind != TYPE_POINTER)
		return error ?: -ENOENT;
	if ((error = find_member(self.type->target, pointer_size, name, &found)))
		return error;

	const struct piece *piece = location_piece_at(self.location, 0, pointer_size);
	address = !piece		? term_unknown(pool, WHY_OPTIMISED_OUT)
		  : piece->is_in_memory ? term_load(pool, piece->term, pointer_size)
					: piece->term;
	for (size_t i = 0; i < found.virtual_depth; i++)
		address = virtual_base_of(pool, address, found.virtual_steps[i], pointer_size);
	address = term_add(pool, address, member->bit_offset / 8);
	*variable =
		(struct debug_variable){ member->name, member->type,
					 .location = member->bit_size
							     ? bit_field_at(pool, address, member)
							     : location_in_memory(pool, address) };
	return 0;
}

// Tries the name within each namespace and class around the place's function, from the inside out.
static int find_in_namespaces(struct lookup *lookup, Dwarf_Die *unit, enum name_kind kind,
			      const char *name, Dwarf_Die *found)
{
	const struct scope *scope = &lookup->scope;
	char *function = NULL;
	int error = 0;

	if (!strncmp(name, "::", 2))
		return names_find(lookup->info, unit, kind, name + 2, found);
	if (scope->levels.count)
		error = qualify_name(lookup->info, &scope->levels.items[scope->innermost_function],
				     NAME_AS_TYPED, &function);
	error = error ?: -ENOENT;
	for (size_t end = function ? strlen(function) : 0, tried = 0;
	     error == -ENOENT && end > 2 && tried < PREFIXES_MAX; end--) {
		if (strncmp(function + end - 2, "::", 2) != 0)
			continue;

		char *qualified = xasprintf("%.*s%s", (int)end, function, name);
		error = names_find(lookup->info, unit, kind, qualified, found);
		free(qualified);
		tried++;
	}
	free(function);
	return error == -ENOENT ? names_find(lookup->info, unit, kind, name, found) : error;
}

// Link-time optimisation moves a function's code out of the unit that describes its source file.
static int find_in_own_unit(struct lookup *lookup, enum name_kind kind, const char *name,
			    Dwarf_Die *found)
{
	struct scope *scope = &lookup->scope;
	Dwarf_Die origin, unit;
	int error = -ENOENT;

	if (scope->levels.count) {
		origin = scope->levels.items[scope->innermost_function];
		die_find_origin(&origin);
		if (dwarf_diecu(&origin, &unit, NULL, NULL) && unit.addr != scope->unit.addr)
			error = find_in_namespaces(lookup, &unit, kind, name, found);
	}
	return error == -ENOENT && lookup->has_unit
		       ? find_in_namespaces(lookup, &scope->unit, kind, name, found)
		       : error;
}

static int find_in_file(struct lookup *lookup, enum name_kind kind, const char *name,
			Dwarf_Die *found)
{
	return lookup->info->data.own.dwarf ? find_in_namespaces(lookup, NULL, kind, name, found)
					    : -ENOENT;
}

// Replaces the declaration of an external variable by its definition, if this file has that.
static int find_external(struct lookup *lookup, Dwarf_Die *die)
{
	Dwarf_Die definition;
	char *name;
	int error = qualify_name(lookup->info, die, NAME_AS_TYPED, &name);

	if (error || !name)
		return error ?: -ENOENT;
	error = names_find(lookup->info, NULL, NAME_VARIABLE, name, &definition);
	if (!error && dwarf_hasattr_integrate(&definition, DW_AT_external))
		*die = definition;
	free(name);
	return error;
}

static int read_global(struct lookup *lookup, Dwarf_Die *die, struct debug_variable *variable)
{
	struct frame_view view = { lookup->scope.place, .why_no_frame = WHY_OPTIMISED_OUT };
	bool is_external = dwarf_hasattr_integrate(die, DW_AT_external);
	int error;

	*variable = (struct debug_variable){ .name = dwarf_diename(die) };
	if ((error = types_of(lookup->info, die, &variable->type)))
		return error;
	if (!variable_is_placed(die)) {
		bool lacks_length = variable->type->kind == TYPE_ARRAY && !variable->type->count;

		// The symbol spares reading other units.
		variable->location = place_by_symbol(lookup, die, !is_external);
		if (variable->location && !lacks_length)
			return 0;
		error = is_external ? find_external(lookup, die)
				    : names_find_instance(lookup->info, die);
		if ((error && error != -ENOENT) ||
		    (error = types_of(lookup->info, die, &variable->type)))
			return error;
	}
	variable->location = variable->location ?: view_variable(&view, die);
	return 0;
}

// The symbol of a variable in a C++ namespace or class, to free.
static char *mangle(const char *name)
{
	char *symbol = xstrdup("_ZN");

	for (const char *part = name; *(part += strspn(part, ":")); part += strcspn(part, ":")) {
		char *start = symbol;
		int length = (int)strcspn(part, ":");

		symbol = xasprintf("%s%d%.*s%s", start, length, length, part,
				   part[length] ? "" : "E");
		free(start);
	}
	return symbol;
}

static int find_symbol(const struct lookup *lookup, const char *name,
		       struct debug_variable *variable)
{
	struct data_symbol symbol;
	char *mangled;

	name += strspn(name, ":");
	mangled = strchr(name, ':') ? mangle(name) : NULL;

	bool exists = globals_find_symbol(lookup->info, mangled ?: name,
					  lookup->scope.place->address, &symbol);
	free(mangled);
	if (!exists)
		return -ENOENT;

	struct location *location = location_in_memory(&lookup->info->locations, symbol.address);
	location->symbol_size = symbol.size;
	*variable = (struct debug_variable){ NULL, &type_undeclared, location };
	return 0;
}

static int enumerator_in(struct debug_info *info, Dwarf_Die *enumeration, const char *name,
			 const struct enumerator **enumerator)
{
	const char *colon = strrchr(name, ':');
	const struct type *type;
	int error = types_convert(info, enumeration, &type);

	if (error || !type->enumeration)
		return error ?: -ENOENT;
	*enumerator = enumeration_find(type->enumeration, colon ? colon + 1 : name);
	return *enumerator ? 0 : -ENOENT;
}

static int find_near_enumerator(struct lookup *lookup, const char *name,
				const struct enumerator **enumerator)
{
	Dwarf_Die die;
	int error = -ENOENT;

	vec_each(local, &lookup->declarations)
		if (error == -ENOENT && dwarf_tag(&local->die) == DW_TAG_enumeration_type &&
		    !strchr(name, ':'))
			error = enumerator_in(lookup->info, &local->die, name, enumerator);
	if (error != -ENOENT)
		return error;
	return find_in_own_unit(lookup, NAME_ENUMERATOR, name, &die)
		       ?: enumerator_in(lookup->info, &die, name, enumerator);
}

static int find_variable(struct lookup *lookup, const char *name, struct debug_variable *variable)
{
	struct debug_variable later = { 0 };
	const struct enumerator *enumerator;
	Dwarf_Die die;
	int error;

	if ((error = find_local(lookup, name, false, &later)) != -ENOENT) {
		*variable = later;
		return error;
	}
	if ((error = find_member_of_this(lookup, name, variable)) != -ENOENT)
		return error;
	if ((error = find_in_own_unit(lookup, NAME_VARIABLE, name, &die)) != -ENOENT)
		return error ?: read_global(lookup, &die, variable);
	if (later.type) {
		*variable = later;
		variable->location =
			location_unknown(&lookup->info->locations, "it is declared further down");
		return 0;
	}
	// An enumerator here hides any variable of another source file.
	if ((error = find_near_enumerator(lookup, name, &enumerator)) != -ENOENT)
		return error ?: -ENOENT;
	if ((error = find_local(lookup, name, true, variable)) != -ENOENT)
		return error;
	if ((error = find_in_file(lookup, NAME_VARIABLE, name, &die)) != -ENOENT)
		return error ?: read_global(lookup, &die, variable);
	return find_symbol(lookup, name, variable);
}

int debug_find_variable(const struct debug_place *place, const char *name,
			struct debug_variable *variable)
{
	struct lookup lookup;

	return lookup_end(&lookup,
			  lookup_begin(&lookup, place) ?: find_variable(&lookup, name, variable));
}

static int find_type_entry(struct lookup *lookup, const char *name, Dwarf_Die *die)
{
	int error;

	vec_each(local, &lookup->declarations) {
		int tag = dwarf_tag(&local->die);

		if (tag != DW_TAG_variable && tag != DW_TAG_formal_parameter &&
		    has_name(&local->die, name)) {
			*die = local->die;
			die_find_origin(die);
			return 0;
		}
	}
	if ((error = find_in_own_unit(lookup, NAME_TAG, name, die)) == -ENOENT &&
	    (error = find_in_own_unit(lookup, NAME_TYPEDEF, name, die)) == -ENOENT &&
	    (error = find_in_file(lookup, NAME_TAG, name, die)) == -ENOENT)
		error = find_in_file(lookup, NAME_TYPEDEF, name, die);
	return error;
}

int debug_find_type(const struct debug_place *place, const char *name, const struct type **type)
{
	struct lookup lookup;
	Dwarf_Die die;
	int error = lookup_begin(&lookup, place) ?: find_type_entry(&lookup, name, &die);

	return lookup_end(&lookup, error ?: types_convert(place->info, &die, type));
}

int debug_find_enumerator(const struct debug_place *place, const char *name,
			  const struct enumerator **enumerator)
{
	struct lookup lookup;
	Dwarf_Die die;
	int error = lookup_begin(&lookup, place) ?: find_near_enumerator(&lookup, name, enumerator);

	if (error == -ENOENT)
		error = find_in_file(&lookup, NAME_ENUMERATOR, name, &die)
				?: enumerator_in(place->info, &die, name, enumerator);
	return lookup_end(&lookup, error);
}

int debug_list_locals(const struct debug_place *place, debug_variable_list *locals)
{
	struct index listed = { 0 };
	struct lookup lookup;
	int error = lookup_begin(&lookup, place);

	vec_each(local, &lookup.declarations) {
		struct debug_variable variable;

		if (error || !is_local(&local->die))
			continue;

		const char *name = dwarf_diename(&local->die);
		uint64_t hash = hash_bytes(HASH_START, name, strnlen(name, ENUMERATOR_NAME_MAX));
		uint64_t hash_in_level = hash_number(hash, local->level);
		if (hashed_find(&listed, hash) || hashed_find(&listed, hash_in_level))
			continue;
		error = read_local(&lookup, local, &variable);
		hashed_add(&listed, variable.location ? hash : hash_in_level, local);
		if (!error && variable.location)
			vec_push(locals, variable);
	}
	hashed_free(&listed, NULL);
	return lookup_end(&lookup, error);
}
