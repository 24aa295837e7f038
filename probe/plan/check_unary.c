// Checks casts, conversions and the operators that have one operand.
#include "dwarf/location.h"
#include "plan/checker.h"

const struct type *promoted_type(const struct checker *checker, const struct typed_node *typed)
{
	uint8_t size = type_size(typed->type, checker->site->pointer_size);

	if (size < 4 || (typed->bit_size && typed->bit_size < 32))
		return &type_s32;
	return type_integer(size, typed->type->is_signed);
}

static uint64_t real_constant(const struct typed_node *constant, const struct type *type)
{
	union real {
		uint64_t bits;
		double wide;
		float narrow;
	} from = { constant->number }, to = { 0 };
	long double value = !typed_is_real(constant)
				    ? (constant->type->is_signed ? (long double)(int64_t)from.bits
								 : (long double)from.bits)
			    : constant->type->size == sizeof(float) ? from.narrow
								    : from.wide;

	if (type->size == sizeof(float))
		to.narrow = (float)value;
	else
		to.wide = (double)value;
	return to.bits;
}

const struct typed_node *convert_real(struct checker *checker, const struct typed_node *typed,
				      const struct type *type)
{
	if (typed_is_real(typed) && type->kind == TYPE_FLOAT && typed->type->size == type->size)
		return typed;
	if (typed->kind == TYPED_CONSTANT && type->kind == TYPE_FLOAT)
		return typed_constant(checker, typed->source, type, real_constant(typed, type));
	return typed_add(
		checker, typed->source,
		(struct typed_node){ .kind = TYPED_REAL_CAST, .type = type, .left = typed });
}

static const struct typed_node *apply(struct checker *checker, const struct node *node,
				      const struct type *type, const struct typed_node *operand,
				      enum step_op op, uint64_t number)
{
	if (!operand)
		return NULL;
	return typed_add(checker, node,
			 (struct typed_node){ .kind = TYPED_UNARY,
					      .op = op,
					      .type = type,
					      .left = operand,
					      .number = number });
}

static uint64_t sign_bit(const struct type *type)
{
	return 1ULL << (8 * type->size - 1);
}

const struct typed_node *as_truth(struct checker *checker, const struct typed_node *typed)
{
	if (!(typed = as_scalar(checker, typed)) || !typed_is_real(typed))
		return typed;
	return apply(checker, typed->source, &type_u64, typed, OP_AND, sign_bit(typed->type) - 1);
}

const struct typed_node *check_truth(struct checker *checker, const struct node *node)
{
	return as_truth(checker, check_object(checker, node));
}

// A symbol without debug data is taken for what the cast and its own size suggest. One that has not
// the size of a pointer is an array or a struct if it is cast to a pointer.
static const struct type *type_of_symbol(struct checker *checker, size_t size,
					 const struct type *cast)
{
	size_t cast_size = type_size(cast, checker->site->pointer_size);

	if (!size || size == cast_size)
		return cast;
	if (cast->kind == TYPE_POINTER)
		return type_array_of(&checker->result->types, &type_u8, 0);
	if (size > sizeof(uint64_t) || !powerof2(size))
		return cast;
	if (cast->kind == TYPE_FLOAT && size >= sizeof(float))
		return size == sizeof(float) ? &type_float : &type_double;
	return type_integer(size, cast->is_signed);
}

const struct typed_node *check_cast(struct checker *checker, const struct node *node)
{
	const struct typed_node *operand = check_object(checker, node->left);
	const struct type *type = operand ? check_type(checker, node, node->type) : NULL;

	if (!type)
		return NULL;
	if (operand->kind == TYPED_OBJECT &&
	    (type->kind == TYPE_STRUCT || type->kind == TYPE_ARRAY))
		return object_part(checker, operand, &(struct member){ .type = type });
	if (operand->kind == TYPED_OBJECT && operand->type->kind == TYPE_UNDECLARED)
		operand = object_part(
			checker, operand,
			&(struct member){
				.type = type_of_symbol(
					checker, operand->left ? 0 : operand->location->symbol_size,
					type) });
	if (!type_is_integer(type) && type->kind != TYPE_FLOAT && type->kind != TYPE_POINTER)
		return refuse(
			node,
			"a value can be cast to a number or a pointer; read a struct as in *(struct item *)arg0");
	if (type->kind == TYPE_BOOL)
		return apply(checker, node, &type_s32, as_truth(checker, operand), OP_UNEQUAL, 0);
	if (!(operand = as_scalar(checker, operand)))
		return NULL;
	if (type->kind == TYPE_FLOAT || typed_is_real(operand))
		return convert_real(checker, operand, type);
	return typed_add(checker, node,
			 (struct typed_node){ .kind = TYPED_CAST, .type = type, .left = operand });
}

const struct typed_node *check_unary(struct checker *checker, const struct node *node)
{
	const struct typed_node *operand;

	if (node->kind == NODE_NOT)
		return apply(checker, node, &type_s32, check_truth(checker, node->left), OP_EQUAL,
			     0);
	operand = check_object(checker, node->left);
	if (!(operand = node->kind == NODE_NEGATE ? as_scalar(checker, operand)
						  : as_number(checker, operand)))
		return NULL;
	if (typed_is_real(operand) && operand->kind == TYPED_CONSTANT)
		return typed_constant(checker, node, operand->type,
				      operand->number ^ sign_bit(operand->type));
	if (typed_is_real(operand))
		return apply(checker, node, operand->type, operand, OP_XOR,
			     sign_bit(operand->type));
	return apply(checker, node, promoted_type(checker, operand), operand,
		     node->kind == NODE_NEGATE ? OP_MULTIPLY : OP_XOR, -1);
}
