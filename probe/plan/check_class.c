// Checks the objects that are more than their members: texts, holders and those with virtual bases.
#include "dwarf/location.h"
#include "plan/checker.h"
#include "query/text_class.h"

static const struct typed_node *scalar_in(struct checker *checker, const struct typed_node *object,
					  const struct type *type, uint64_t bit_offset,
					  uint8_t bit_size)
{
	return object_part(
		checker, object,
		&(struct member){ .type = type, .bit_offset = bit_offset, .bit_size = bit_size });
}

const struct typed_node *array_as_text(struct checker *checker, const struct typed_node *array)
{
	const struct node *source = array->source;
	uint32_t count = array->type->count;

	// A short one may be in a register.
	if (!array->left && !location_is_in_memory(array->location) &&
	    type_is_one_byte(array->type->target) && count && count <= sizeof(uint64_t))
		return typed_add(checker, source,
				 (struct typed_node){
					 .kind = TYPED_CHARACTERS,
					 .type = &type_string,
					 .left = scalar_in(checker, array, &type_u64, 0, 8 * count),
					 .length = count });
	return typed_add(checker, source,
			 (struct typed_node){
				 .kind = TYPED_PREFIX,
				 .type = &type_string,
				 .left = address_of(checker, source, array, array->type->target),
				 .right = typed_constant(checker, source, &type_u64,
							 count ?: UNBOUNDED / 4) });
}

// It has no branch, as the handler may run none for a question without expressions.
static const struct typed_node *either(struct checker *checker, const struct typed_node *bit,
				       const struct typed_node *if_set,
				       const struct typed_node *if_clear)
{
	const struct type *type = if_set->type;
	const struct typed_node *difference =
		typed_arithmetic(checker, type, if_set, OP_SUBTRACT, if_clear);

	return typed_arithmetic(checker, type,
				typed_arithmetic(checker, type, difference, OP_MULTIPLY, bit),
				OP_SUM, if_clear);
}

static const struct typed_node *class_as_text(struct checker *checker,
					      const struct typed_node *object,
					      const struct text_class *text)
{
	const struct type *pointer = type_pointer_to(&checker->result->types, text->character);
	const struct typed_node *start =
		scalar_in(checker, object, pointer, 8 * text->pointer_offset, 0);
	const struct typed_node *length =
		scalar_in(checker, object, &type_long, 8 * text->length_offset, 0);

	if (text->has_short_form) {
		const struct typed_node *is_long = scalar_in(checker, object, &type_u8, 0, 1);

		start = either(checker, is_long, start,
			       address_of(checker, object->source,
					  scalar_in(checker, object, &type_char, 8, 0),
					  &type_char));
		length = either(checker, is_long, length,
				scalar_in(checker, object, &type_u8, 1, 7));
	}
	return typed_add(checker, object->source,
			 (struct typed_node){ .kind = TYPED_COUNTED,
					      .type = &type_string,
					      .left = start,
					      .right = length });
}

const struct typed_node *object_around(struct checker *checker, const struct typed_node *object,
				       const struct found_member *found)
{
	const struct type *word = &type_unsigned_long;

	for (size_t i = 0; i < found->virtual_depth; i++) {
		const struct virtual_step *step = &found->virtual_steps[i];
		const struct node *source = object->source;
		const struct typed_node *vptr =
			scalar_in(checker, object, word, 8 * step->offset, 0);
		const struct typed_node *entry =
			typed_arithmetic(checker, word, vptr, OP_SUBTRACT,
					 typed_constant(checker, source, word, step->vtable_entry));

		object = object_at(checker, source,
				   typed_arithmetic(checker, word,
						    address_of(checker, source, vptr, word), OP_SUM,
						    object_at(checker, source, entry, word)),
				   word);
	}
	return object;
}

bool is_holder(const struct checker *checker, const struct typed_node *typed,
	       struct holder_class *holder)
{
	return typed && typed->kind == TYPED_OBJECT &&
	       holder_class_of(typed->type, checker->site->pointer_size, holder);
}

const struct typed_node *as_value(struct checker *checker, const struct typed_node *typed)
{
	struct holder_class holder;
	struct text_class text;

	if (is_holder(checker, typed, &holder) && !holder.end.type)
		typed = object_part(checker, typed, &holder.content);
	if (!typed || typed->kind != TYPED_OBJECT)
		return typed;
	if (typed->type->kind == TYPE_UNDECLARED && typed->source &&
	    typed->source->kind == NODE_NAME)
		return refuse(typed->source,
			      "no debug data gives this a type; cast it, as in (int)%.64s",
			      typed->source->text);
	if (typed->type->kind == TYPE_ARRAY && typed->type->target->kind == TYPE_CHARACTER)
		return array_as_text(checker, typed);
	return text_class_of(typed->type, checker->site->pointer_size, &text)
		       ? class_as_text(checker, typed, &text)
		       : typed;
}

const struct typed_node *at_text_class(struct checker *checker, const struct typed_node *typed)
{
	const struct type *target;
	struct diag_message why;
	struct text_class text;

	if (!typed || typed->type->kind != TYPE_POINTER ||
	    typed->type->target->kind != TYPE_STRUCT || !typed->source)
		return typed;
	target = diag_captured(&why, check_type(checker, typed->source, typed->type->target));
	return target && text_class_of(target, checker->site->pointer_size, &text)
		       ? object_at(checker, typed->source, typed, target)
		       : typed;
}

// Past the end, a division by zero makes the address unknown.
const struct typed_node *within_vector(struct checker *checker, const struct typed_node *element,
				       const struct typed_node *vector,
				       const struct holder_class *holder)
{
	const struct type *word = &type_unsigned_long;
	const struct typed_node *start = object_part(checker, vector, &holder->content),
				*end = object_part(checker, vector, &holder->end);
	const struct typed_node *is_within = typed_arithmetic(
		checker, word, typed_arithmetic(checker, word, element, OP_SUBTRACT, start),
		OP_LESS, typed_arithmetic(checker, word, end, OP_SUBTRACT, start));

	return typed_arithmetic(checker, word, element, OP_DIVIDE, is_within);
}
