// The parts of expressions that read or compare strings.
#include "plan/compile_parts.h"
#include "plan/glob.h"
#include "query/pattern.h"

#include <fnmatch.h>

static int add_constant(struct builder *builder, const struct node *node, const void *bytes,
			size_t size, struct step *step)
{
	int offset = builder_constant(builder, size ? bytes : "", size);

	step->immediate = offset;
	return offset < 0 ? expression_error(node, "too much literal text in all; shorten it") : 0;
}

int compile_literal(struct builder *builder, const struct node *node, const char *text,
		    size_t length, uint8_t place, struct value *value)
{
	struct step step = step_on(OP_LITERAL, place, REGISTER_ZERO, 0);

	if (length > builder->string_max)
		return expression_error(
			node, "longer than the strings that are read; raise --string-max");
	if (add_constant(builder, node, text, length, &step))
		return -1;
	*value = builder_read(builder, VALUE_STRING, step,
			      builder_number(builder, length, place + 1));
	return 0;
}

static uint16_t read_mode_for(struct type pointer)
{
	bool is_wide = pointer.is_char && pointer.pointer_depth == 1 && pointer.size > 1;

	return READ_TO_NUL | (!is_wide ? 0 : pointer.size == 2 ? READ_UTF16 : READ_UTF32);
}

struct value read_c_string(struct builder *builder, struct value pointer, uint8_t place,
			   uint32_t limit)
{
	uint16_t mode = read_mode_for(pointer.type);

	if (builder->site->pointer_size < 8)
		pointer = builder_convert(builder, pointer, (struct type){ .pointer_depth = 1 },
					  place);
	if (mode == READ_TO_NUL)
		return builder_text(builder, VALUE_STRING,
				    step_on(OP_STRING, place, pointer.place, limit));
	return builder_read(
		builder, VALUE_STRING,
		(struct step){
			.op = OP_READ, .result = place, .a = pointer.place, .read_mode = mode },
		builder_number(builder, UNBOUNDED, place + 1));
}

// Where a string is wanted, anything that may be a pointer is read as one.
static int require_text(struct builder *builder, const struct node *node, uint8_t place,
			uint32_t limit, struct value *value)
{
	if (is_text(*value))
		return 0;
	if (value->kind == VALUE_FLOAT ||
	    (value->kind != VALUE_ABSENT &&
	     builder_size_of(builder, value->type) < builder->site->pointer_size))
		return expression_error(
			node,
			"a string or a pointer to one is needed here, and in %.200s this is a number",
			builder->label);
	*value = read_c_string(builder, *value, place, limit);
	return 0;
}

// The step that would read the value, as a pointer or as the text that it is already. That of a
// text is taken back; if the text has a length, that is in the register b.
static struct step take_read_step(struct builder *builder, struct value value, uint8_t place)
{
	struct step step = step_on(OP_READ, place, REGISTER_ZERO, 0);

	if (!is_text(value)) {
		step.read_mode = read_mode_for(value.type);
		step.a = builder_convert(builder, value, (struct type){ .pointer_depth = 1 }, place)
				 .place;
		return step;
	}
	step = builder->steps->items[--builder->steps->count];
	if (step.op == OP_STRING)
		step = (struct step){ .op = OP_READ,
				      .result = place,
				      .a = step.a,
				      .b = REGISTER_ZERO,
				      .read_mode = READ_TO_NUL };
	return step;
}

int compile_read(struct builder *builder, struct node *node, uint8_t place, struct value *value)
{
	struct value length;
	struct step read;
	uint8_t size, free_place;

	if (compile_node(builder, node->left, place, value))
		return -1;
	if (!node->right)
		return require_text(builder, node->left, place, builder->string_max, value);
	if (!is_text(*value) && require_integer(node->left, *value))
		return -1;
	read = take_read_step(builder, *value, place);
	if (node->kind == NODE_STR)
		read.read_mode |= READ_TO_NUL;
	else // bytes are not decoded, but those of a string end with it
		read.read_mode &=
			is_text(*value) && read.read_mode == READ_TO_NUL ? READ_TO_NUL : 0;
	// A text's own length may be waiting in the next register.
	free_place = place + 1 + (read.b != REGISTER_ZERO);
	if (compile_integer(builder, node->right, free_place, &length))
		return -1;
	size = builder_bytes_in(builder, length.place, read.read_mode, free_place);
	if (read.b != REGISTER_ZERO)
		size = builder_compute(builder, (struct type){ .size = 8 },
				       (struct step){ .op = OP_LEAST,
						      .result = place + 1,
						      .a = size,
						      .b = read.b })
			       .place;
	*value = builder_read(builder, node->kind == NODE_BUF ? VALUE_BYTES : VALUE_STRING, read,
			      size);
	return 0;
}

static struct value truth(struct builder *builder, bool is_true, uint8_t place)
{
	return builder_compute(builder, int_type, step_on(OP_SUM, place, REGISTER_ZERO, is_true));
}

// `probe` is known now. It answers to its name with or without the provider.
static bool probe_matches(const struct builder *builder, const struct node *node, const char *text)
{
	const char *name = strchr(text, ':') ? builder->label : builder->site->name;

	if (node->kind == NODE_GLOB)
		return !fnmatch(text, name, 0) || !fnmatch(text, builder->label, 0);
	return probe_names_equal(text, name) == (node->op == OP_EQUAL);
}

static int compile_glob(struct builder *builder, struct node *node, uint8_t place,
			struct value *value)
{
	struct step step = step_on(OP_GLOB, place, place, 0);
	glob pattern;
	int status;

	if (node->right->kind != NODE_STRING)
		return expression_error(node->right, "a pattern in quotes must follow ~");
	if (compile_node(builder, node->left, place, value) ||
	    require_text(builder, node->left, place, builder->string_max, value))
		return -1;
	pattern = glob_compile(node->right->text);
	step.glob_length = pattern.count;
	status = add_constant(builder, node->right, pattern.items,
			      pattern.count * sizeof *pattern.items, &step);
	vec_free(&pattern);
	*value = builder_compute(builder, int_type, step);
	return status;
}

// Enough of a string to tell whether it equals the other side.
static uint32_t compared_length(const struct builder *builder, const struct node *other)
{
	return other->kind == NODE_STRING ? MIN(other->length, builder->string_max)
					  : builder->string_max;
}

static int compile_same_text(struct builder *builder, struct node *node, uint8_t place,
			     struct value *value)
{
	struct value right;

	if (compile_node(builder, node->left, place, value) ||
	    require_text(builder, node->left, place, compared_length(builder, node->right),
			 value) ||
	    compile_node(builder, node->right, place + 1, &right) ||
	    require_text(builder, node->right, place + 1, compared_length(builder, node->left),
			 &right))
		return -1;
	*value = builder_compute(
		builder, int_type,
		(struct step){ .op = OP_SAME_TEXT, .result = place, .a = place, .b = place + 1 });
	if (node->op == OP_UNEQUAL)
		builder_compute(builder, int_type, step_on(OP_XOR, place, place, 1));
	return 0;
}

// Whether the node gives a string, without compiling it; a char pointer counts as half.
static int textiness(const struct builder *builder, const struct node *node)
{
	int index = node->kind == NODE_NAME ? find_argument(builder->site, node->text) : -1;
	const struct argument *argument = index < 0 ? NULL : &builder->site->arguments[index];

	if (!argument)
		return 2 * (node->kind == NODE_STRING || node->kind == NODE_STR ||
			    node->kind == NODE_BUF || is_name(node, "comm") ||
			    is_name(node, "probe"));
	if (argument->shape != SHAPE_SCALAR || argument->parameter.kind == PARAMETER_COUNTED_STRING)
		return 2;
	return argument->parameter.kind == PARAMETER_STRING;
}

bool compares_texts(const struct builder *builder, const struct node *node)
{
	return node->kind == NODE_GLOB ||
	       ((node->op == OP_EQUAL || node->op == OP_UNEQUAL) &&
		textiness(builder, node->left) + textiness(builder, node->right) >= 2);
}

int compile_text_comparison(struct builder *builder, struct node *node, uint8_t place,
			    struct value *value)
{
	bool is_turned = node->kind != NODE_GLOB && node->left->kind == NODE_STRING;
	struct node *name = is_turned ? node->right : node->left,
		    *literal = is_turned ? node->left : node->right;

	if (literal->kind == NODE_STRING && is_probe_name(builder, name)) {
		*value = truth(builder, probe_matches(builder, node, literal->text), place);
		return 0;
	}
	return (node->kind == NODE_GLOB ? compile_glob : compile_same_text)(builder, node, place,
									    value);
}
