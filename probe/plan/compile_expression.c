#include "plan/compile_expression.h"

#include "bpf/arithmetic.h"
#include "plan/compile_object.h"
#include "plan/compile_real.h"
#include "plan/compile_recorded.h"
#include "plan/glob.h"

// What fetching one argument may use, above the register of its result.
enum { SPARE_REGISTERS = 3 };

static void refuse(struct builder *builder, const struct node *source, const char *reason)
{
	if (!builder->error)
		builder->error = expression_error(source, "%s", reason);
}

static void check_room(struct builder *builder, const struct typed_node *node, uint8_t reg)
{
	bool is_real = node->kind == TYPED_REAL_CAST || node->kind == TYPED_REAL_ARITHMETIC;

	if (node->source && (reg + (is_real ? REAL_REGISTERS : SPARE_REGISTERS) >= REGISTER_COUNT ||
			     builder->steps->count > PLAN_STEPS_MAX))
		refuse(builder, node->source, "too much to compute on each hit; simplify it");
}

static uint64_t add_constant(struct builder *builder, const struct node *source, const void *bytes,
			     size_t size)
{
	int offset = builder_constant(builder, size ? bytes : "", size);

	if (offset < 0)
		refuse(builder, source, "too much literal text in all; shorten it");
	return offset;
}

static uint8_t compile_address(struct builder *builder, const struct typed_node *node, uint8_t reg)
{
	return builder_convert(builder, compile_number(builder, node, reg), &type_void_pointer, reg)
		.reg;
}

static struct step text_step(struct builder *builder, const struct typed_node *node, uint8_t reg);

static uint16_t read_mode_at(const struct type *pointer)
{
	return READ_TO_NUL | (type_is_c_string(pointer) ? read_mode_of(pointer->target) : 0);
}

static struct step compile_c_string(struct builder *builder, const struct typed_node *node,
				    uint8_t reg)
{
	uint8_t address = compile_address(builder, node->left, reg);
	uint16_t mode = read_mode_at(node->left->type);

	if (mode == READ_TO_NUL)
		return step_on(OP_STRING, reg, address, node->length);
	return builder_read(builder, address, builder_number(builder, UNBOUNDED, reg + 1), mode,
			    reg);
}

// A step that reads the text, or from the address, and that takes a length in its register b. That
// is REGISTER_ZERO unless the text has a length of its own.
static struct step compile_start(struct builder *builder, const struct typed_node *node,
				 uint8_t reg)
{
	struct step read;

	if (!type_is_text(node->type))
		return builder_read(builder, compile_address(builder, node, reg), REGISTER_ZERO,
				    read_mode_at(node->type), reg);
	read = text_step(builder, node, reg);
	return read.op == OP_STRING ? builder_read(builder, read.a, REGISTER_ZERO, READ_TO_NUL, reg)
				    : read;
}

static struct step compile_prefix(struct builder *builder, const struct typed_node *node,
				  uint8_t reg)
{
	struct step read = compile_start(builder, node->left, reg);
	// The text's own length waits in the next register.
	bool has_length = read.b != REGISTER_ZERO;
	uint8_t free_reg = reg + 1 + has_length, size;

	// Bytes are not decoded, and only those of a plain string end at its NUL.
	if (node->type->kind == TYPE_STRING)
		read.read_mode |= READ_TO_NUL;
	else if (!type_is_text(node->left->type) || read.read_mode != READ_TO_NUL)
		read.read_mode = 0;
	size = builder_bytes_in(builder, compile_number(builder, node->right, free_reg).reg,
				read.read_mode, free_reg);
	if (has_length) {
		struct step least = { .op = OP_LEAST, .result = reg + 1, .a = size, .b = read.b };

		size = builder_compute(builder, &type_u64, least).reg;
	}
	read.b = size;
	return read;
}

static struct step compile_counted(struct builder *builder, const struct typed_node *node,
				   uint8_t reg)
{
	uint8_t address = compile_address(builder, node->left, reg);
	uint8_t count = compile_number(builder, node->right, reg + 1).reg;
	uint16_t mode = read_mode_at(node->left->type) & ~READ_TO_NUL;

	return builder_read(builder, address, builder_bytes_in(builder, count, mode, reg + 1), mode,
			    reg);
}

static struct step compile_shape(struct builder *builder, const struct typed_node *node,
				 uint8_t reg)
{
	struct step read = text_step(builder, node->left, reg);

	// If the string is cut, its address is needed again, so that must outlast both steps.
	if (read.op == OP_STRING && read.a == reg)
		read.a = builder_add(builder, step_copy(reg + 1, reg))->result;
	builder_add(builder, read);
	return (struct step){ .op = OP_SHAPE,
			      .result = reg,
			      .a = reg,
			      .b = read.a,
			      .shape_mode =
				      (read.op == OP_STRING ? SHAPE_OF_STRING : 0) |
				      (node->length <= builder->string_max ? SHAPE_PREFIX : 0),
			      .immediate = MIN(node->length, builder->string_max) };
}

// Returns the last step, which appends the text to the record, for the caller to add.
static struct step text_step(struct builder *builder, const struct typed_node *node, uint8_t reg)
{
	struct step step = { .result = reg, .a = REGISTER_ZERO };

	check_room(builder, node, reg);
	switch (node->kind) {
	case TYPED_ARGUMENT:
		return builder_text_argument(builder, node->index, reg);
	case TYPED_C_STRING:
		return compile_c_string(builder, node, reg);
	case TYPED_PREFIX:
		return compile_prefix(builder, node, reg);
	case TYPED_RECORDED:
		return compile_recorded_text(builder, node, reg);
	case TYPED_COUNTED:
		return compile_counted(builder, node, reg);
	case TYPED_SHAPE:
		return compile_shape(builder, node, reg);
	case TYPED_CHARACTERS:
		step.op = OP_APPEND_NUMBER;
		step.read_mode = READ_TO_NUL;
		step.a = compile_number(builder, node->left, reg).reg;
		step.b = builder_number(builder, node->length, reg + 1);
		return step;
	case TYPED_COMM:
		step.op = OP_COMM;
		step.read_mode = READ_TO_NUL;
		step.b = builder_number(builder, COMM_SIZE - 1, reg + 1);
		return step;
	default:
		step.op = OP_LITERAL;
		step.immediate = add_constant(builder, node->source, node->text, node->length);
		step.b = builder_number(builder, node->length, reg + 1);
		return step;
	}
}

// Returns the step's index, for end_skip. It skips nothing if the condition is unknown.
static size_t start_skip(struct builder *builder, enum step_op op, uint8_t condition)
{
	builder_add(builder, step_on(op, REGISTER_FIRST_FREE, condition, 0));
	return builder->steps->count - 1;
}

static void end_skip(struct builder *builder, size_t skip)
{
	builder->steps->items[skip].skip_count = builder->steps->count - skip - 1;
}

// Exactly one text must be appended, so an unknown condition has a branch of its own.
static void compile_text_choice(struct builder *builder, const struct typed_node *node, uint8_t reg,
				uint8_t flags)
{
	uint8_t condition = compile_number(builder, node->condition, reg).reg;
	size_t to_left = start_skip(builder, OP_SKIP_IF_TRUE, condition);
	size_t to_right = start_skip(builder, OP_SKIP_IF_FALSE, condition);
	size_t to_end[2];

	builder_add(builder, step_on(OP_LITERAL, reg, condition, 0));
	to_end[0] = start_skip(builder, OP_SKIP_IF_FALSE, REGISTER_ZERO);
	end_skip(builder, to_left);
	compile_text(builder, node->left, reg, flags);
	to_end[1] = start_skip(builder, OP_SKIP_IF_FALSE, REGISTER_ZERO);
	end_skip(builder, to_right);
	compile_text(builder, node->right, reg, flags);
	end_skip(builder, to_end[0]);
	end_skip(builder, to_end[1]);
	// A plan's last step must not be one that is skipped.
	builder_add(builder, step_copy(reg, reg));
}

void compile_text(struct builder *builder, const struct typed_node *node, uint8_t reg,
		  uint8_t flags)
{
	if (node->kind == TYPED_CONDITIONAL)
		compile_text_choice(builder, node, reg, flags);
	else
		builder_add(builder, text_step(builder, node, reg))->flags |= flags;
}

// If the condition is unknown, both choices are computed, and its product with 0 makes the result
// unknown.
static struct value compile_number_choice(struct builder *builder, const struct typed_node *node,
					  uint8_t reg)
{
	uint8_t condition = compile_number(builder, node->condition, reg).reg;

	for (int is_right = 0; is_right < 2; is_right++) {
		size_t skip = start_skip(builder, is_right ? OP_SKIP_IF_TRUE : OP_SKIP_IF_FALSE,
					 condition);
		struct value choice =
			compile_number(builder, is_right ? node->right : node->left, reg + 1);

		if (choice.reg != reg + 1)
			builder_add(builder, step_copy(reg + 1, choice.reg));
		end_skip(builder, skip);
	}
	builder_add(builder, step_on(OP_MULTIPLY, reg, condition, 0));
	return builder_compute(
		builder, node->type,
		(struct step){ .op = OP_SUM, .result = reg, .a = reg, .b = reg + 1 });
}

static struct value compile_same_text(struct builder *builder, const struct typed_node *node,
				      uint8_t reg)
{
	struct step compare = { .op = OP_SAME_TEXT, .result = reg, .a = reg, .b = reg + 1 };
	struct value is_same;

	compile_text(builder, node->left, reg, 0);
	compile_text(builder, node->right, reg + 1, 0);
	is_same = builder_compute(builder, node->type, compare);
	return node->op == OP_EQUAL
		       ? is_same
		       : builder_compute(builder, node->type, step_on(OP_XOR, reg, reg, 1));
}

static struct value compile_glob(struct builder *builder, const struct typed_node *node,
				 uint8_t reg)
{
	struct step match = step_on(OP_GLOB, reg, reg, 0);
	glob pattern = glob_compile(node->text);

	compile_text(builder, node->left, reg, 0);
	match.glob_length = pattern.count;
	match.immediate = add_constant(builder, node->source->right, pattern.items,
				       pattern.count * sizeof *pattern.items);
	vec_free(&pattern);
	return builder_compute(builder, node->type, match);
}

static struct value compile_logic(struct builder *builder, const struct typed_node *node,
				  uint8_t reg)
{
	struct step step = { .op = node->op,
			     .result = reg,
			     .a = compile_number(builder, node->left, reg).reg };
	size_t skip = start_skip(builder, node->op == OP_LAND ? OP_SKIP_IF_FALSE : OP_SKIP_IF_TRUE,
				 step.a);

	step.b = compile_number(builder, node->right, reg + 1).reg;
	end_skip(builder, skip);
	return builder_compute(builder, node->type, step);
}

static struct value compile_offset(struct builder *builder, const struct typed_node *node,
				   uint8_t reg)
{
	struct value left = compile_number(builder, node->left, reg);
	struct value right = compile_number(builder, node->right, reg + 1);
	bool pointer_is_first = left.type->kind == TYPE_POINTER;
	bool can_shift = node->op == OP_SUM && node->number && powerof2(node->number);
	struct value *count = pointer_is_first ? &right : &left;

	if (!can_shift)
		*count =
			builder_compute(builder, &type_s64,
					step_on(OP_MULTIPLY, reg + pointer_is_first, count->reg,
						node->op == OP_SUM ? node->number : -node->number));
	return builder_compute(
		builder, node->type,
		(struct step){ .op = OP_SUM,
			       .result = reg,
			       .a = pointer_is_first ? left.reg : right.reg,
			       .b = pointer_is_first ? right.reg : left.reg,
			       .shift = can_shift ? __builtin_ctzll(node->number) : 0 });
}

// If the last step has only put a constant in the register b, this step takes that as its
// immediate.
static void absorb_constant(step_list *steps, struct step *step)
{
	const struct step *last = steps->count ? &steps->items[steps->count - 1] : NULL;

	if (last && step->b == step->result + 1 && last->result == step->b && last->op == OP_SUM &&
	    last->a == REGISTER_ZERO && last->b == REGISTER_ZERO) {
		step->b = REGISTER_ZERO;
		step->immediate = step_narrow(last, last->immediate);
		steps->count--;
	}
}

// The step for `left op right`, after those that convert its operands to `type`.
static struct step compile_operands(struct builder *builder, const struct typed_node *node,
				    const struct type *type, uint8_t reg)
{
	struct value left = compile_number(builder, node->left, reg);
	struct value right = compile_number(builder, node->right, reg + 1);
	struct step step = { .op = node->op, .result = reg, .b = right.reg };

	if (node->kind != TYPED_SHIFT)
		step.b = builder_convert(builder, right, type, reg + 1).reg;
	absorb_constant(builder->steps, &step);
	step.a = builder_convert(builder, left, type, reg).reg;
	return step;
}

static struct value compile_arithmetic(struct builder *builder, const struct typed_node *node,
				       uint8_t reg)
{
	builder_compute(builder, node->operand_type,
			compile_operands(builder, node, node->operand_type, reg));
	return (struct value){ node->type, reg };
}

static struct value compile_distance(struct builder *builder, const struct typed_node *node,
				     uint8_t reg)
{
	builder_compute(builder, node->type,
			compile_operands(builder, node, &type_void_pointer, reg));
	return builder_compute(builder, node->type, step_on(OP_DIVIDE, reg, reg, node->number));
}

static struct value compile_unary(struct builder *builder, const struct typed_node *node,
				  uint8_t reg)
{
	uint8_t operand = compile_number(builder, node->left, reg).reg;

	return builder_compute(builder, node->type, step_on(node->op, reg, operand, node->number));
}

// Debug data may have given the node another type than the site has.
static struct value compile_argument(struct builder *builder, const struct typed_node *node,
				     uint8_t reg)
{
	struct value value = builder_argument(builder, node->index, reg);

	return builder_convert(builder, value, node->type, reg);
}

struct value compile_number(struct builder *builder, const struct typed_node *node, uint8_t reg)
{
	check_room(builder, node, reg);
	switch (node->kind) {
	case TYPED_ARGUMENT:
		return compile_argument(builder, node, reg);
	case TYPED_OBJECT:
		return compile_object(builder, node, reg);
	case TYPED_ADDRESS:
		return (struct value){ node->type,
				       compile_object_address(builder, node->left, reg) };
	case TYPED_BASE:
		return (struct value){ node->type, REGISTER_OF_BASE };
	case TYPED_REAL_CAST:
		return compile_real_cast(builder, node, reg);
	case TYPED_REAL_ARITHMETIC:
		return compile_real_arithmetic(builder, node, reg);
	case TYPED_CAST:
		return builder_convert(builder, compile_number(builder, node->left, reg),
				       node->type, reg);
	case TYPED_UNARY:
		return compile_unary(builder, node, reg);
	case TYPED_ARITHMETIC:
	case TYPED_SHIFT:
		return compile_arithmetic(builder, node, reg);
	case TYPED_LOGIC:
		return compile_logic(builder, node, reg);
	case TYPED_OFFSET:
		return compile_offset(builder, node, reg);
	case TYPED_DISTANCE:
		return compile_distance(builder, node, reg);
	case TYPED_SAME_TEXT:
		return compile_same_text(builder, node, reg);
	case TYPED_GLOB:
		return compile_glob(builder, node, reg);
	case TYPED_CONDITIONAL:
		return compile_number_choice(builder, node, reg);
	case TYPED_RECORDED:
		return (struct value){ node->type,
				       compile_recorded_word(builder, node->index, reg) };
	case TYPED_DURATION:
		return (struct value){ node->type, REGISTER_RESULT };
	case TYPED_CARRIED:
		return builder_compute(builder, node->type,
				       step_on(OP_CARRIED, reg, REGISTER_ZERO, node->index));
	case TYPED_CONTEXT:
		return builder_compute(builder, node->type,
				       step_on(node->op, reg, REGISTER_ZERO, 0));
	default:
		return builder_compute(builder, node->type,
				       step_on(OP_SUM, reg, REGISTER_ZERO, node->number));
	}
}
