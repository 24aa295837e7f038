// Checks the operators of one expression.
#include "plan/check_recorded.h"
#include "query/enumeration.h"

#include <string.h>

const struct typed_node *typed_add(struct checker *checker, const struct node *source,
				   struct typed_node typed)
{
	typed.source = source;
	return *vec_push(&checker->result->memory, xmemdup(&typed, sizeof typed));
}

const struct typed_node *typed_constant(struct checker *checker, const struct node *source,
					const struct type *type, uint64_t number)
{
	return typed_add(
		checker, source,
		(struct typed_node){ .kind = TYPED_CONSTANT, .type = type, .number = number });
}

const struct typed_node *typed_unknown(struct checker *checker, const struct node *source)
{
	return typed_add(checker, source,
			 (struct typed_node){
				 .kind = TYPED_CONTEXT, .op = OP_UNKNOWN, .type = &type_absent });
}

static bool is_comparison(enum step_op op)
{
	return op >= OP_EQUAL && op <= OP_GREATER_OR_EQUAL;
}

const struct typed_node *typed_arithmetic(struct checker *checker, const struct type *type,
					  const struct typed_node *left, enum step_op op,
					  const struct typed_node *right)
{
	return typed_add(checker, left->source,
			 (struct typed_node){ .kind = TYPED_ARITHMETIC,
					      .op = op,
					      .type = type,
					      .left = left,
					      .right = right,
					      .operand_type = type });
}

const struct typed_node *as_number(struct checker *checker, const struct typed_node *typed)
{
	if ((typed = as_scalar(checker, typed)) && typed_is_real(typed))
		return refuse(
			typed->source,
			"an integer is needed here, and this is a floating-point number; scale it and cast it, as in (long)(x * 1000)");
	return typed;
}

const struct typed_node *check_number(struct checker *checker, const struct node *node)
{
	return as_number(checker, check_object(checker, node));
}

// C's usual arithmetic conversions.
static const struct type *common_type(const struct checker *checker, const struct typed_node *a,
				      const struct typed_node *b)
{
	const struct type *left, *right;

	if (typed_is_real(a) || typed_is_real(b))
		return typed_is_real(a) && (!typed_is_real(b) || a->type->size > b->type->size)
			       ? a->type
			       : b->type;
	left = promoted_type(checker, a);
	right = promoted_type(checker, b);
	if (left->size != right->size)
		return left->size > right->size ? left : right;
	return left->is_signed ? right : left;
}

// `arg0 + 8` must mean the same with and without a declaration or debug data, so a pointer that a
// probe passes steps by bytes. One that a function's debug data names steps as it does there.
static const struct typed_node *as_stepped(struct checker *checker, const struct typed_node *typed)
{
	const struct argument *argument;

	if (typed->kind != TYPED_ARGUMENT || typed->type->kind != TYPE_POINTER ||
	    type_is_c_string(typed->type))
		return typed;
	argument = &checker->site->arguments[typed->index];
	if (argument->location && argument->name && !strcmp(argument->name, typed->source->text))
		return typed;
	return typed_add(checker, typed->source,
			 (struct typed_node){
				 .kind = TYPED_CAST, .type = &type_void_pointer, .left = typed });
}

static const struct typed_node *
combine_with_pointer(struct checker *checker, const struct node *node, struct typed_node typed)
{
	int64_t stride;

	typed.left = as_stepped(checker, typed.left);
	typed.right = as_stepped(checker, typed.right);
	typed.type = typed.left->type->kind == TYPE_POINTER ? typed.left->type : typed.right->type;
	if ((stride = check_stride(checker, node, typed.type)) < 0)
		return NULL;
	typed.number = stride;
	typed.kind =
		typed.left->type->kind == typed.right->type->kind ? TYPED_DISTANCE : TYPED_OFFSET;
	if (typed.kind == TYPED_DISTANCE)
		typed.type = type_integer(checker->site->pointer_size, true);
	return typed_add(checker, node, typed);
}

static const struct typed_node *combine_numbers(struct checker *checker, const struct node *node,
						const struct typed_node *left,
						const struct typed_node *right)
{
	enum step_op op = node->op;
	bool left_is_pointer = left->type->kind == TYPE_POINTER;
	bool right_is_pointer = right->type->kind == TYPE_POINTER;
	const struct type *common = common_type(checker, left, right);
	struct typed_node typed = { .op = op,
				    .left = left,
				    .right = right,
				    .type = is_comparison(op) ? &type_s32 : common };

	if (op == OP_LAND || op == OP_LOR) {
		typed = (struct typed_node){ .kind = TYPED_LOGIC,
					     .op = op,
					     .type = &type_s32,
					     .left = as_truth(checker, left),
					     .right = as_truth(checker, right) };
	} else if (common->kind == TYPE_FLOAT &&
		   (is_comparison(op) || op == OP_SUM || op == OP_SUBTRACT || op == OP_MULTIPLY ||
		    op == OP_DIVIDE)) {
		typed.kind = TYPED_REAL_ARITHMETIC;
		typed.left = convert_real(checker, left, common);
		typed.right = convert_real(checker, right, common);
	} else if (!as_number(checker, left) || !as_number(checker, right)) {
		return NULL;
	} else if (op == OP_SHIFT_LEFT || op == OP_SHIFT_RIGHT) {
		typed.kind = TYPED_SHIFT;
		typed.type = typed.operand_type = promoted_type(checker, left);
	} else if ((op == OP_SUBTRACT && left_is_pointer) ||
		   (op == OP_SUM && left_is_pointer != right_is_pointer)) {
		return combine_with_pointer(checker, node, typed);
	} else {
		typed.kind = TYPED_ARITHMETIC;
		typed.operand_type = common;
	}
	return typed_add(checker, node, typed);
}

static bool is_declared_string(const struct typed_node *typed)
{
	return (typed->source->kind == NODE_NAME || typed->source->kind == NODE_MEMBER) &&
	       type_is_c_string(typed->type);
}

// Two names that are declared as strings compare by their text. Other pointers compare by their
// address, as in `text == 0`.
static bool are_texts(const struct typed_node *left, const struct typed_node *right)
{
	return type_is_text(left->type) || type_is_text(right->type) ||
	       (is_declared_string(left) && is_declared_string(right));
}

// syscall(id) == "read" compares numbers.
static const struct typed_node *name_as_number(struct checker *checker,
					       const struct typed_node *literal,
					       const struct typed_node *other)
{
	if (literal->kind != TYPED_LITERAL || !other->is_formatted || !other->type->enumeration)
		return literal;
	return find_named_value(checker, literal->source, other->type->enumeration, literal->text)
		       ?: refuse(literal->source, "no value has this name");
}

static const struct typed_node *check_beside(struct checker *checker, const struct node *node,
					     const struct enumeration *likely);

static const struct typed_node *check_binary(struct checker *checker, const struct node *node)
{
	const struct typed_node *left = check_object(checker, node->left);
	const struct typed_node *right =
		left ? check_beside(checker, node->right, left->type->enumeration) : NULL;

	if (!right)
		return NULL;
	if (node_tests_equality(node)) {
		if (!(left = as_value(checker, left)) || !(right = as_value(checker, right)) ||
		    !(right = name_as_number(checker, right, left)) ||
		    !(left = name_as_number(checker, left, right)))
			return NULL;
		if (are_texts(left, right))
			return checker->place->stage == STAGE_SPAN
				       ? refuse(node, ONLY_NUMBERS)
				       : compare_texts(checker, node, left, right);
	}
	// An older note does not tell a double from a pointer.
	if (typed_is_real(left) || typed_is_real(right)) {
		left = with_debug_type(checker, left);
		right = with_debug_type(checker, right);
	}
	if (!(left = as_scalar(checker, left)) || !(right = as_scalar(checker, right)))
		return NULL;
	return combine_numbers(checker, node, left, right);
}

static const struct typed_node *choose_number(struct checker *checker, const struct node *node,
					      struct typed_node typed)
{
	const struct type *left, *right;

	if (!(typed.left = as_scalar(checker, typed.left)) ||
	    !(typed.right = as_scalar(checker, typed.right)))
		return NULL;
	left = typed.left->type;
	right = typed.right->type;
	typed.type = common_type(checker, typed.left, typed.right);
	if (typed.type->kind == TYPE_FLOAT) {
		typed.left = convert_real(checker, typed.left, typed.type);
		typed.right = convert_real(checker, typed.right, typed.type);
	} else if (left->kind == TYPE_POINTER ||
		   (left->enumeration && left->enumeration == right->enumeration)) {
		typed.type = left;
	} else if (right->kind == TYPE_POINTER) {
		typed.type = right;
	}
	// As in `ret < 0 ? errno(ret) : 0`, a constant may stand beside a value that has a format.
	for (int side = 0; side < 2; side++) {
		const struct typed_node *one = side ? typed.right : typed.left,
					*other = side ? typed.left : typed.right;

		if (one->is_formatted &&
		    (other->is_formatted
			     ? left->enumeration == right->enumeration
			     : other->kind == TYPED_CONSTANT && !typed_is_real(other))) {
			typed.type = one->type->enumeration
					     ? enumeration_type(one->type->enumeration, 8, true)
					     : &type_u64;
			typed.is_formatted = true;
		}
	}
	if (!typed.is_formatted && (typed.left->is_formatted || typed.right->is_formatted))
		return refuse(
			node,
			"both choices must be shown in one way; put the function around the whole choice");
	return typed_add(checker, node, typed);
}

// If either choice is a text, or both point to one, so is the result.
static const struct typed_node *check_conditional(struct checker *checker, const struct node *node)
{
	struct typed_node typed = { .kind = TYPED_CONDITIONAL };
	const struct type *left, *right;

	if (!(typed.condition = check_truth(checker, node->left)) ||
	    !(typed.left = check_node(checker, node->right->left)) ||
	    !(typed.right = check_node(checker, node->right->right)))
		return NULL;
	left = typed.left->type;
	right = typed.right->type;
	if (!type_is_text(left) && !type_is_text(right) &&
	    !(type_is_c_string(left) && type_is_c_string(right)))
		return choose_number(checker, node, typed);
	typed.type =
		left->kind == TYPE_BYTES || right->kind == TYPE_BYTES ? &type_bytes : &type_string;
	if (!(typed.left = as_text(checker, typed.left, checker->string_max)) ||
	    !(typed.right = as_text(checker, typed.right, checker->string_max)))
		return NULL;
	return typed_add(checker, node, typed);
}

static bool reads_memory(const struct node *node)
{
	if (node->kind == NODE_CALL)
		return node->function != FUNCTION_HEX && node->function != FUNCTION_ERRNO &&
		       node->function != FUNCTION_SYSCALL && node->function != FUNCTION_SYM;
	return node->kind == NODE_DEREFERENCE || node->kind == NODE_INDEX ||
	       node->kind == NODE_MEMBER || node->kind == NODE_GLOB;
}

static const struct typed_node *check_kind(struct checker *checker, const struct node *node,
					   const struct enumeration *likely)
{
	switch (node->kind) {
	case NODE_CONDITIONAL:
		return check_conditional(checker, node);
	case NODE_NUMBER:
		return typed_constant(checker, node, node->type, node->number);
	case NODE_STRING:
		return typed_add(checker, node,
				 (struct typed_node){ .kind = TYPED_LITERAL,
						      .type = &type_string,
						      .text = node->text,
						      .length = node->length });
	case NODE_NAME:
		return check_name(checker, node, likely);
	case NODE_CALL:
		return check_call(checker, node);
	case NODE_CAST:
		return check_cast(checker, node);
	case NODE_DEREFERENCE:
	case NODE_INDEX:
		return check_load(checker, node);
	case NODE_MEMBER:
		return check_member(checker, node);
	case NODE_ADDRESS:
		return check_address(checker, node);
	case NODE_GLOB:
		return check_glob(checker, node);
	case NODE_BINARY:
		return check_binary(checker, node);
	default:
		return check_unary(checker, node);
	}
}

static const struct typed_node *check_beside(struct checker *checker, const struct node *node,
					     const struct enumeration *likely)
{
	const struct carried *carried = stages_find_carried(checker->place->stages, node);
	const struct typed_node *recorded;

	if (carried && carried->stage != checker->place->stage)
		return typed_add(checker, node,
				 (struct typed_node){ .kind = TYPED_CARRIED,
						      .type = &type_s64,
						      .index = carried->index });
	if (checker->place->stage == STAGE_SPAN && reads_memory(node))
		return refuse(node, ONLY_NUMBERS);
	if (checker->site->replayed && check_recorded_node(checker, node, &recorded))
		return recorded;
	return as_referred(checker, check_kind(checker, node, likely));
}

const struct typed_node *check_object(struct checker *checker, const struct node *node)
{
	return check_beside(checker, node, NULL);
}

const struct typed_node *check_node(struct checker *checker, const struct node *node)
{
	return as_value(checker, check_object(checker, node));
}
