#include "dwarf/parameters.h"

#include "dwarf/calling_convention.h"
#include "dwarf/pieces.h"
#include "dwarf/spills.h"
#include "dwarf/types.h"

#include <string.h>

enum { PARAMETERS_MAX = 1024 };

struct parameter_reader {
	const struct scope *scope;
	struct frame_view view;
	VEC(Dwarf_Die) parameters;
	Dwarf_Die go_result; // Go lists its results among the parameters
	bool is_variadic, is_from_gcc;
};

static const void *origin_of(Dwarf_Die die)
{
	die_find_origin(&die);
	return die.addr;
}

// gcc declares these for a constructor or a destructor, and each variant has only those it needs.
static bool is_variant_parameter(Dwarf_Die *die)
{
	const char *name = dwarf_diename(die) ?: "";

	return !strcmp(name, "__in_chrg") || !strcmp(name, "__vtt_parm");
}

// A copy of a function may leave parameters out, or list them in another order. The abstract origin
// has them all, and comes last among the declarations.
static void put_in_order(struct parameter_reader *reader, declaration_list *declarations)
{
	__typeof__(reader->parameters) own = reader->parameters, ordered = { 0 };
	size_t matched = 0;

	vec_each(abstract, declarations) {
		Dwarf_Die *best = &abstract->die;

		if (!abstract->is_abstract || dwarf_tag(best) != DW_TAG_formal_parameter ||
		    dwarf_hasattr(best, DW_AT_abstract_origin) ||
		    die_has_flag(best, DW_AT_variable_parameter) || ordered.count == PARAMETERS_MAX)
			continue;
		vec_each(parameter, &own)
			if (origin_of(*parameter) == abstract->die.addr)
				best = parameter;
		matched += best != &abstract->die;
		if (best != &abstract->die || !is_variant_parameter(best))
			vec_push(&ordered, *best);
	}
	reader->parameters = matched >= own.count ? ordered : own;
	free(matched >= own.count ? own.items : ordered.items);
}

static int list_parameters(struct parameter_reader *reader)
{
	declaration_list declarations = { 0 };
	int error = scope_list(reader->scope, reader->scope->innermost_function, &declarations);

	vec_each(declaration, &declarations) {
		Dwarf_Die origin = declaration->die;

		reader->is_variadic |= dwarf_tag(&origin) == DW_TAG_unspecified_parameters;
		if (declaration->is_abstract || dwarf_tag(&origin) != DW_TAG_formal_parameter)
			continue;
		die_find_origin(&origin);
		if (die_has_flag(&origin, DW_AT_variable_parameter))
			reader->go_result = reader->go_result.addr ? reader->go_result : origin;
		else if (reader->parameters.count < PARAMETERS_MAX)
			vec_push(&reader->parameters, declaration->die);
	}
	put_in_order(reader, &declarations);
	vec_free(&declarations);
	return error;
}

// clang, and gcc for i386, change how a static function is called without renaming it, but only
// when they optimise. Without optimisation, each parameter has one place in the frame.
static bool follows_convention(const struct parameter_reader *reader)
{
	const struct debug_place *place = reader->scope->place;

	if (place->is_clone)
		return false;
	if (place->is_global || (reader->is_from_gcc && place->info->arch != &arch_i386))
		return true;
	if (dwarf_hasattr(reader->view.function, DW_AT_call_all_calls) ||
	    dwarf_hasattr(reader->view.function, DW_AT_GNU_all_call_sites))
		return false;
	vec_each(parameter, &reader->parameters) {
		Dwarf_Attribute attribute;
		Dwarf_Op *ops;
		size_t count;

		if (dwarf_getlocation(dwarf_attr(parameter, DW_AT_location, &attribute), &ops,
				      &count) ||
		    !count || (ops->atom >= DW_OP_reg0 && ops->atom <= DW_OP_reg31) ||
		    ops[count - 1].atom == DW_OP_stack_value)
			return false;
	}
	return true;
}

static bool is_computed(const struct location *location)
{
	for (const struct piece *piece = location->pieces;
	     piece < location->pieces + location->count; piece++)
		if (!piece->is_in_memory && piece->term->op != OP_UNKNOWN &&
		    (!term_is_leaf(piece->term) || piece->term->number ||
		     piece->term->reg == REGISTER_ZERO))
			return true;
	return false;
}

// `passed` is NULL unless the calling convention is certain. A single location is meant for the
// function's body. A list may start with what the first statement assigns, if that takes no
// instruction; only gcc lists the passed value before that.
static const struct location *choose_location(const struct parameter_reader *reader,
					      Dwarf_Die *parameter, const struct location *passed)
{
	const struct location *described = view_variable(&reader->view, parameter);
	bool is_listed = variable_has_location_list(parameter);

	if (reader->scope->place->kind != PLACE_ENTRY)
		return described;
	if (reader->is_from_gcc) {
		// gcc does not mark a function that has another convention, such as ms_abi.
		bool is_in_register = is_listed && location_whole(described) &&
				      !location_is_in_memory(described) &&
				      !location_why_unknown(described) && !is_computed(described);

		return passed && !is_in_register ? passed : described;
	}
	// clang's callers leave out an argument that the function does not use.
	if (passed && dwarf_hasattr(parameter, DW_AT_location))
		return passed;
	return is_listed && is_computed(described)
		       ? location_unknown(&reader->scope->place->info->locations, WHY_OPTIMISED_OUT)
		       : described;
}

static int read_result(const struct parameter_reader *reader, const struct call *call,
		       Dwarf_Die *function, struct debug_variable *result)
{
	const struct debug_place *place = reader->scope->place;
	Dwarf_Die go_result = reader->go_result;
	int error = types_of(place->info, go_result.addr ? &go_result : function, &result->type);

	result->location = call->result;
	if (place->kind != PLACE_RETURN)
		result->location = location_unknown(&place->info->locations,
						    "the function has not returned yet");
	else if (!error && go_result.addr && place->info->file->pointer_size == 8 &&
		 (type_is_integer(result->type) || result->type->kind == TYPE_POINTER))
		result->location =
			location_of_value(&place->info->locations, view_register(call->view, 0));
	return error;
}

int parameters_read(const struct scope *scope, struct debug_function *function)
{
	const struct debug_place *place = scope->place;
	struct frame_view plain = { .place = place, .function = scope->levels.items };
	struct parameter_reader reader = { scope, .view = plain };
	Dwarf_Die *die = &scope->levels.items[scope->innermost_function];
	struct call call = { .is_lost = true };
	int error = list_parameters(&reader);
	Dwarf_Die unit = scope->unit;

	reader.is_from_gcc =
		!strncmp(die_text(&unit, DW_AT_producer) ?: "", "GNU ", strlen("GNU "));
	reader.view.is_at_start = place->kind == PLACE_ENTRY || place->inlined_die;
	*function = (struct debug_function){ .is_variadic = reader.is_variadic };
	if (place->kind == PLACE_RETURN)
		reader.view.why_no_frame = WHY_RETURNED;
	if (!error && place->kind != PLACE_WITHIN)
		error = call_begin(&call, &plain, die);
	call.is_lost |= place->kind != PLACE_ENTRY || !follows_convention(&reader);
	error = error ?: read_result(&reader, &call, die, &function->result);
	vec_each(parameter, &reader.parameters) {
		struct debug_variable variable = { .name = dwarf_diename(parameter) };

		if (error || (error = types_of(place->info, parameter, &variable.type)) ||
		    (error = call_next_parameter(&call, parameter, &variable.location)))
			break;
		// Rust promises no convention, so the function's own code has to tell.
		if (!variable.location && call.language == LANGUAGE_RUST)
			variable.location = spill_find_source(&plain, parameter, variable.type);
		variable.location = choose_location(&reader, parameter, variable.location);
		vec_push(&function->parameters, variable);
	}
	vec_free(&reader.parameters);
	return error;
}

static int find_any_type(void *context, Dwarf_Die *die, unsigned int depth)
{
	int tag = dwarf_tag(die);

	(void)context;
	(void)depth;
	return tag == DW_TAG_base_type || tag == DW_TAG_imported_unit ||
			       dwarf_hasattr(die, DW_AT_type)
		       ? WALK_STOP
		       : WALK_ON;
}

// With -g1, and in assembly code, a function's entry has no parameters whatever the function has.
static int check_has_types(const struct scope *scope, const struct debug_function *function)
{
	Dwarf_Die origin = scope->levels.items[scope->innermost_function], unit;
	int status;

	if (die_language(&origin) == LANGUAGE_ASM)
		return -ENOENT;
	if (function->parameters.count || function->result.type != &type_void ||
	    dwarf_hasattr_integrate(&origin, DW_AT_prototyped))
		return 0;
	die_find_origin(&origin);
	if (!dwarf_diecu(&origin, &unit, NULL, NULL))
		return -ENOENT;
	if (hashed_find(&scope->place->info->units_without_types, hash_die(&unit)))
		return -ENOENT;
	if ((status = die_walk(&scope->place->info->data, &unit, find_any_type, NULL)))
		return MIN(status, 0);
	hashed_add(&scope->place->info->units_without_types, hash_die(&unit), unit.addr);
	return -ENOENT;
}

// The part that gcc moves away as cold is in the function's ranges too, but is not called.
static bool starts_at(Dwarf_Die *function, uint64_t address)
{
	uint64_t entry;

	return die_find_entry(function, &entry) && entry == address;
}

int debug_find_function(const struct debug_place *place, struct debug_function *function)
{
	struct scope scope;
	int error = scope_find(&scope, place);

	*function = (struct debug_function){ 0 };
	if (!error && (!scope.levels.count || (place->kind != PLACE_WITHIN &&
					       !starts_at(scope.levels.items, place->address))))
		error = -ENOENT;
	if (!error && !(error = parameters_read(&scope, function)))
		error = check_has_types(&scope, function) ?: debug_data_check(&place->info->data);
	if (error)
		vec_free(&function->parameters);
	scope_free(&scope);
	return error;
}
