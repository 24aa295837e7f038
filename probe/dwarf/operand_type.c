// Gives an undeclared argument the type of a variable that is in the very same place.
#include "dwarf/state.h"

static bool is_same_place(const struct location *location, const struct operand *operand)
{
	const struct piece *whole = location_whole(location);

	return whole && whole->is_in_memory == (operand->kind == OPERAND_MEMORY) &&
	       term_is_leaf(whole->term) && !whole->term->adds_load_bias &&
	       whole->term->reg == (uint8_t)operand->base.number &&
	       whole->term->number == (uint64_t)operand->displacement;
}

// A cast in the probe's argument may leave it in the variable's place, with another size or sign.
// Compilers differ on the sign of enums, and old notes do not mark floats.
static bool agrees_with_note(const struct type *type, const struct operand *operand,
			     uint8_t pointer_size)
{
	if (type->kind != TYPE_POINTER && type->kind != TYPE_FLOAT && !type_is_integer(type))
		return false;
	if (type->is_reference || type_size(type, pointer_size) != operand->size)
		return false;
	if (type->kind == TYPE_FLOAT || operand->is_float)
		return type->kind == TYPE_FLOAT;
	return type->enumeration || type->is_signed == operand->is_signed;
}

static bool is_same_type(const struct type *a, const struct type *b)
{
	for (; a != b && a->kind == TYPE_POINTER && b->kind == TYPE_POINTER; b = b->target)
		a = a->target;
	return a == b || (a->kind == b->kind && type_is_integer(a) && a->size == b->size &&
			  a->is_signed == b->is_signed && a->enumeration == b->enumeration);
}

// A void * beside another pointer to the same object is only a vaguer view of it.
static bool is_vague(const struct type *type)
{
	return type->kind == TYPE_POINTER && type->target->kind == TYPE_VOID;
}

int debug_find_operand_type(const struct debug_place *place, const struct operand *operand,
			    const struct type **type)
{
	debug_variable_list locals = { 0 };
	bool is_disputed = false;
	int error;

	*type = NULL;
	if (operand->kind == OPERAND_UNREADABLE || operand->base.number == REGISTER_NONE ||
	    operand->base.first_byte || operand->index.number != REGISTER_NONE ||
	    operand->adds_load_bias || operand->thread_base)
		return -ENOENT;
	error = debug_list_locals(place, &locals);
	vec_each(local, &locals) {
		if (!is_same_place(local->location, operand) || is_vague(local->type) ||
		    !agrees_with_note(local->type, operand, place->info->file->pointer_size))
			continue;
		is_disputed |= *type && !is_same_type(*type, local->type);
		*type = local->type;
	}
	vec_free(&locals);
	return error ?: *type && !is_disputed ? 0 : -ENOENT;
}
