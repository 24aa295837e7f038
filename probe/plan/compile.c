#include "plan/compile.h"

#include "bpf/arithmetic.h"
#include "plan/compile_parts.h"

#include <stdio.h>
#include <string.h>

// What fetching one argument may use, above its own place.
enum { SPARE_REGISTERS = 3 };

static const struct type long_type = { .size = 8, .is_signed = true };

static bool is_c_string(struct value value)
{
	return value.kind == VALUE_INTEGER && value.type.is_char && value.type.pointer_depth == 1;
}

int find_argument(const struct site *site, const char *name)
{
	char *end;
	long number;

	for (size_t i = 0; i < site->argument_count; i++)
		if (site->arguments[i].parameter.name &&
		    !strcmp(site->arguments[i].parameter.name, name))
			return (int)i;
	if (strncmp(name, "arg", 3) != 0)
		return -1;
	number = strtol(name + 3, &end, 10);
	return end > name + 3 && !*end && number < (long)site->argument_count ? (int)number : -1;
}

bool is_probe_name(const struct builder *builder, struct node *node)
{
	if (!is_name(node, "probe") || find_argument(builder->site, "probe") >= 0)
		return false;
	node->was_found = true;
	return true;
}

static struct value read_comm(struct builder *builder, uint8_t place)
{
	return builder_read(builder, VALUE_STRING,
			    (struct step){ .op = OP_COMM,
					   .result = place,
					   .a = REGISTER_ZERO,
					   .read_mode = READ_TO_NUL },
			    builder_number(builder, COMM_SIZE - 1, place + 1));
}

static int compile_name(struct builder *builder, struct node *node, uint8_t place,
			struct value *value)
{
	static const struct {
		const char *name;
		enum step_op op;
	} context[] = { { "pid", OP_PID },
			{ "tid", OP_TID },
			{ "uid", OP_UID },
			{ "cpu", OP_CPU },
			{ "comm", OP_COMM } };
	struct step step = step_on(OP_UNKNOWN, place, REGISTER_ZERO, 0);
	int index = find_argument(builder->site, node->text);

	if (is_probe_name(builder, node))
		return compile_literal(builder, node, builder->label, strlen(builder->label), place,
				       value);
	for (size_t i = 0; i < LENGTH(context); i++)
		if (is_name(node, context[i].name))
			step.op = context[i].op;
	node->was_found |= index >= 0 || step.op != OP_UNKNOWN;
	if (index >= 0)
		*value = builder_argument(builder, index, place);
	else if (step.op == OP_COMM)
		*value = read_comm(builder, place);
	else
		*value = builder_compute(
			builder, (struct type){ .size = 4, .is_signed = step.op != OP_UID }, step);
	if (index < 0 && step.op == OP_UNKNOWN) {
		value->kind = VALUE_ABSENT;
		builder->absent = node;
	}
	return 0;
}

int require_integer(const struct node *node, struct value value)
{
	if (value.kind == VALUE_FLOAT)
		return expression_error(
			node,
			"a floating-point value can be shown, but the kernel cannot compute with it");
	if (is_text(value))
		return expression_error(
			node,
			"a number is needed here, and this is a string; compare strings with == or ~");
	return 0;
}

int compile_integer(struct builder *builder, struct node *node, uint8_t place, struct value *value)
{
	return compile_node(builder, node, place, value) ?: require_integer(node, *value);
}

static struct type promoted(const struct builder *builder, struct type type)
{
	uint8_t size = builder_size_of(builder, type);

	return size < 4 ? int_type
			: (struct type){ .size = size,
					 .is_signed = type.is_signed && !type.pointer_depth };
}

// C's usual arithmetic conversions.
static struct type common_type(const struct builder *builder, struct type left, struct type right)
{
	left = promoted(builder, left);
	right = promoted(builder, right);
	if (left.size != right.size)
		return left.size > right.size ? left : right;
	return left.is_signed ? right : left;
}

static struct type pointee(struct type pointer)
{
	pointer.pointer_depth--;
	return pointer;
}

static int pointee_shift(const struct builder *builder, struct type pointer)
{
	return __builtin_ctz(builder_size_of(builder, pointee(pointer)));
}

static int compile_logic(struct builder *builder, struct node *node, uint8_t place,
			 struct value *value)
{
	struct value right;
	size_t skip;

	if (compile_integer(builder, node->left, place, value))
		return -1;
	skip = builder->steps->count;
	builder_add(builder, step_on(node->op == OP_LAND ? OP_SKIP_IF_FALSE : OP_SKIP_IF_TRUE,
				     place, value->place, 0));
	if (compile_integer(builder, node->right, place + 1, &right))
		return -1;
	builder->steps->items[skip].skip_count = builder->steps->count - skip - 1;
	*value = builder_compute(
		builder, int_type,
		(struct step){
			.op = node->op, .result = place, .a = value->place, .b = right.place });
	return 0;
}

static struct value offset_pointer(struct builder *builder, uint8_t op, struct value pointer,
				   struct value offset, uint8_t place)
{
	if (op == OP_SUBTRACT)
		offset = builder_compute(builder, long_type,
					 step_on(OP_MULTIPLY, place + 1, offset.place, -1));
	return builder_compute(builder, pointer.type,
			       (struct step){ .op = OP_SUM,
					      .result = place,
					      .a = pointer.place,
					      .b = offset.place,
					      .shift = pointee_shift(builder, pointer.type) });
}

static struct value combine(struct builder *builder, uint8_t op, struct value left,
			    struct value right, uint8_t place)
{
	bool is_shift = op == OP_SHIFT_LEFT || op == OP_SHIFT_RIGHT;
	struct type type = is_shift ? promoted(builder, left.type)
				    : common_type(builder, left.type, right.type);
	struct step step = { .op = op, .result = place }, *last;

	if (op == OP_SUM && right.type.pointer_depth && !left.type.pointer_depth)
		return offset_pointer(builder, op, right, left, place);
	if ((op == OP_SUM || op == OP_SUBTRACT) && left.type.pointer_depth &&
	    !right.type.pointer_depth)
		return offset_pointer(builder, op, left, right, place);
	step.b = is_shift ? right.place : builder_convert(builder, right, type, place + 1).place;
	last = builder->steps->count ? &builder->steps->items[builder->steps->count - 1] : NULL;
	// A constant that was just computed for the right side becomes the immediate.
	if (last && step.b == place + 1 && last->result == step.b && last->op == OP_SUM &&
	    last->a == REGISTER_ZERO && last->b == REGISTER_ZERO) {
		step.b = REGISTER_ZERO;
		step.immediate = step_narrow(last, last->immediate);
		builder->steps->count--;
	}
	step.a = builder_convert(builder, left, type, place).place;
	if (op == OP_SUBTRACT && left.type.pointer_depth) {
		type.is_signed = true;
		builder_compute(builder, type, step);
		step = step_on(OP_SHIFT_RIGHT, place, place, pointee_shift(builder, left.type));
	}
	builder_compute(builder, type, step);
	return (struct value){ VALUE_INTEGER, op >= OP_EQUAL ? int_type : type, place };
}

static int compile_binary(struct builder *builder, struct node *node, uint8_t place,
			  struct value *value)
{
	struct value right;

	if (compares_texts(builder, node))
		return compile_text_comparison(builder, node, place, value);
	if (node->op == OP_LAND || node->op == OP_LOR)
		return compile_logic(builder, node, place, value);
	if (compile_integer(builder, node->left, place, value) ||
	    compile_integer(builder, node->right, place + 1, &right))
		return -1;
	*value = combine(builder, node->op, *value, right, place);
	return 0;
}

// A tracepoint's array of numbers is an argument for each, called "name[0]" and so on.
static bool compile_element(struct builder *builder, struct node *node, uint8_t place,
			    struct value *value)
{
	char name[128];
	int index;

	if (node->kind != NODE_INDEX || node->left->kind != NODE_NAME ||
	    node->right->kind != NODE_NUMBER)
		return false;
	snprintf(name, sizeof name, "%s[%llu]", node->left->text,
		 (unsigned long long)node->right->number);
	if ((index = find_argument(builder->site, name)) < 0)
		return false;
	node->left->was_found = true;
	*value = builder_argument(builder, index, place);
	return true;
}

static int compile_load(struct builder *builder, struct node *node, uint8_t place,
			struct value *value)
{
	struct value index;

	if (compile_element(builder, node, place, value))
		return 0;
	if (compile_integer(builder, node->left, place, value) ||
	    (node->right && compile_integer(builder, node->right, place + 1, &index)))
		return -1;
	if (value->kind == VALUE_ABSENT)
		return 0;
	if (!value->type.pointer_depth || (value->type.is_void && value->type.pointer_depth == 1))
		return expression_error(node, "say what type to read, as in *(u32 *)(arg0 + 8)");
	if (node->right)
		*value = offset_pointer(builder, OP_SUM, *value, index, place);
	*value = builder_compute(builder, pointee(value->type),
				 step_on(OP_LOAD, place, value->place, 0));
	return 0;
}

static int compile_unary(struct builder *builder, struct node *node, uint8_t place,
			 struct value *value)
{
	if (compile_integer(builder, node->left, place, value))
		return -1;
	if (node->kind == NODE_CAST && node->type.is_bool && !node->type.pointer_depth)
		*value = builder_compute(builder, int_type,
					 step_on(OP_UNEQUAL, place, value->place, 0));
	else if (node->kind == NODE_CAST)
		*value = builder_convert(builder, *value, node->type, place);
	else if (node->kind == NODE_NOT)
		*value = builder_compute(builder, int_type,
					 step_on(OP_EQUAL, place, value->place, 0));
	else
		*value = builder_compute(builder, promoted(builder, value->type),
					 step_on(node->kind == NODE_NEGATE ? OP_MULTIPLY : OP_XOR,
						 place, value->place, -1));
	return 0;
}

int compile_node(struct builder *builder, struct node *node, uint8_t place, struct value *value)
{
	if (place + SPARE_REGISTERS >= REGISTER_COUNT || builder->steps->count > PLAN_STEPS_MAX)
		return expression_error(node, "too much to compute on each hit; simplify it");
	switch (node->kind) {
	case NODE_NUMBER:
		*value = builder_compute(builder, node->type,
					 step_on(OP_SUM, place, REGISTER_ZERO, node->number));
		return 0;
	case NODE_STRING:
		return compile_literal(builder, node, node->text, node->length, place, value);
	case NODE_NAME:
		return compile_name(builder, node, place, value);
	case NODE_STR:
	case NODE_BUF:
		return compile_read(builder, node, place, value);
	case NODE_DEREFERENCE:
	case NODE_INDEX:
		return compile_load(builder, node, place, value);
	case NODE_GLOB:
	case NODE_ADD:
	case NODE_BINARY:
		return compile_binary(builder, node, place, value);
	default:
		return compile_unary(builder, node, place, value);
	}
}

void compile_emit(struct builder *builder, struct value value, size_t first_step, bool may_guess,
		  struct field *field)
{
	step_list *steps = builder->steps;

	if (is_c_string(value))
		value = read_c_string(builder, value, REGISTER_FIRST_FREE, builder->string_max);
	if (is_text(value)) {
		field->kind = value.kind == VALUE_STRING ? FIELD_STRING : FIELD_BYTES;
		return;
	}
	if (steps->count == first_step || steps->items[steps->count - 1].result != value.place)
		builder_add(builder, step_on(OP_SUM, REGISTER_FIRST_FREE, value.place, 0));
	steps->items[steps->count - 1].flags |= STEP_EMIT;
	field->kind = value.type.pointer_depth ? FIELD_POINTER : FIELD_INTEGER;
	field->is_signed = value.type.is_signed && !value.type.pointer_depth;
	if (value.kind == VALUE_FLOAT)
		field->kind = value.type.size == 4 ? FIELD_FLOAT : FIELD_DOUBLE;
	// A compiler never calls a pointer signed.
	if (value.kind == VALUE_UNDECLARED && may_guess && !value.type.is_signed) {
		value = builder_convert(builder, value, (struct type){ .pointer_depth = 1 },
					REGISTER_FIRST_FREE);
		builder_text(
			builder, VALUE_STRING,
			step_on(OP_GUESS, REGISTER_FIRST_FREE, value.place, builder->string_max));
		field->kind = FIELD_GUESS;
	}
}

int compile_field(struct builder *builder, struct node *node, bool may_guess, struct field *field)
{
	size_t first_step = builder->steps->count;
	struct value value;

	if (is_probe_name(builder, node)) {
		field->kind = FIELD_PROBE;
		return 0;
	}
	if (compile_node(builder, node, REGISTER_FIRST_FREE, &value))
		return -1;
	compile_emit(builder, value, first_step, may_guess, field);
	// Strings that were only compared on the way are no part of a key.
	for (size_t i = first_step; i + 1 < builder->steps->count; i++)
		builder->steps->items[i].flags &= ~STEP_KEY;
	return 0;
}
