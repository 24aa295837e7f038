// Checks one expression.
#include "common/sink.h"
#include "plan/checker.h"
#include "plan/enumerator.h"

#include <fnmatch.h>
#include <stdio.h>

// The names that every site has, unless one of its arguments hides them.
static const struct builtin_name {
	const char *name;
	struct typed_node meaning;
} builtin_names[] = {
	{ "pid", { .kind = TYPED_CONTEXT, .op = OP_PID, .type = &type_s32 } },
	{ "tid", { .kind = TYPED_CONTEXT, .op = OP_TID, .type = &type_s32 } },
	{ "uid", { .kind = TYPED_CONTEXT, .op = OP_UID, .type = &type_u32 } },
	{ "comm", { .kind = TYPED_COMM, .type = &type_string } },
	{ "cpu", { .kind = TYPED_CONTEXT, .op = OP_CPU, .type = &type_s32 } },
	{ "probe", { .kind = TYPED_PROBE, .type = &type_string } },
};

static const struct typed_node *add(struct checker *checker, const struct node *source,
				    struct typed_node typed)
{
	typed.source = source;
	return *vec_push(&checker->result->nodes, xmemdup(&typed, sizeof typed));
}

// An argument that stands for a run of bytes is read as soon as it is named.
static const struct type *type_as_value(const struct type *type)
{
	switch (type->kind) {
	case TYPE_ARRAY:
	case TYPE_DYNAMIC_ARRAY:
		return type->target->kind == TYPE_CHARACTER ? &type_string : &type_bytes;
	case TYPE_COUNTED_TEXT:
		return &type_string;
	default:
		return type;
	}
}

static const struct typed_node *argument(struct checker *checker, const struct node *source,
					 size_t index)
{
	const struct type *type = type_as_value(checker->site->arguments[index].type);

	return add(checker, source,
		   (struct typed_node){ .kind = TYPED_ARGUMENT, .type = type, .index = index });
}

static const struct builtin_name *find_builtin(const char *name)
{
	for (size_t i = 0; i < LENGTH(builtin_names); i++)
		if (!strcmp(name, builtin_names[i].name))
			return &builtin_names[i];
	return NULL;
}

static const struct typed_node *check_name(struct checker *checker, const struct node *node)
{
	int index = site_find_argument(checker->site, node->text);
	const struct builtin_name *builtin = find_builtin(node->text);
	const char *span_name = checker->place->span_name;
	struct typed_node typed = { .kind = TYPED_CONTEXT, .op = OP_UNKNOWN, .type = &type_absent };
	const struct enumerator *enumerator;

	if (node_is_duration(checker->place->question, node))
		return add(checker, node,
			   (struct typed_node){ .kind = TYPED_DURATION, .type = &type_s64 });
	if (index >= 0)
		return argument(checker, node, index);
	if (builtin)
		typed = builtin->meaning;
	else if ((enumerator = enumerator_at(checker->place->question, checker->site, node->text)))
		typed = (struct typed_node){ .kind = TYPED_CONSTANT,
					     .type = enumerator->type,
					     .number = enumerator->value };
	else if (span_name && !strcmp(node->text, "span"))
		typed = (struct typed_node){ .kind = TYPED_SPAN_NAME,
					     .type = &type_string,
					     .text = span_name,
					     .length = strlen(span_name) };
	else
		vec_push(&checker->result->absent_names, node);
	if (typed.kind == TYPED_PROBE) {
		typed.text = checker->label;
		typed.length = strlen(checker->label);
	}
	return add(checker, node, typed);
}

int check_refuse_name(const struct node *name, const char *arguments)
{
	struct sink builtins;

	sink_open_memory(&builtins);
	for (size_t i = 0; i < LENGTH(builtin_names); i++)
		sink_printf(&builtins, "%s%s", list_separator(i, LENGTH(builtin_names)),
			    builtin_names[i].name);
	expression_describe(name, "no such name here; there are %.300s%s", arguments,
			    sink_string(&builtins));
	sink_close(&builtins);
	return -EUSAGE;
}

// The as_ functions make a node fit its use. They pass a NULL on.
const struct typed_node *as_number(const struct typed_node *typed)
{
	if (typed && typed->type->kind == TYPE_FLOAT)
		return refuse(
			typed->source,
			"a floating-point value can be shown, but the kernel cannot compute with it");
	if (typed && type_is_text(typed->type))
		return refuse(
			typed->source,
			"a number is needed here, and this is a string; compare strings with == or ~");
	return typed;
}

// Anything that may be a pointer is read as one, up to `limit` bytes.
static const struct typed_node *as_text(struct checker *checker, const struct typed_node *typed,
					size_t limit)
{
	uint8_t pointer_size = checker->site->pointer_size;

	if (!typed)
		return NULL;
	if ((typed->kind == TYPED_LITERAL || typed->kind == TYPED_PROBE ||
	     typed->kind == TYPED_SPAN_NAME) &&
	    typed->length > checker->string_max)
		return refuse(typed->source,
			      "longer than the strings that are read; raise --string-max");
	if (type_is_text(typed->type))
		return typed;
	if (typed->type->kind == TYPE_FLOAT ||
	    (typed->type->kind != TYPE_ABSENT &&
	     type_size(typed->type, pointer_size) < pointer_size))
		return refuse(
			typed->source,
			"a string or a pointer to one is needed here, and in %.200s this is a number",
			checker->label);
	return add(checker, typed->source,
		   (struct typed_node){ .kind = TYPED_C_STRING,
					.type = &type_string,
					.left = typed,
					.length = limit });
}

static const struct typed_node *as_field(struct checker *checker, const struct typed_node *typed)
{
	// A record does not carry the probe's name or the span's, so no limit applies to those.
	if (!typed || typed->kind == TYPED_PROBE || typed->kind == TYPED_SPAN_NAME ||
	    !(type_is_text(typed->type) || type_is_c_string(typed->type)))
		return typed;
	return as_text(checker, typed, checker->string_max);
}

const struct typed_node *check_number(struct checker *checker, const struct node *node)
{
	return as_number(check_node(checker, node));
}

static const struct typed_node *check_shape(struct checker *checker, const struct node *call)
{
	const struct typed_node *text;

	if (call->right)
		return refuse(call->right, "shape() takes only the text of a statement");
	if (!(text = as_text(checker, check_node(checker, call->left), checker->string_max)))
		return NULL;
	if (text->kind == TYPED_SHAPE)
		return refuse(call->left, "this is a shape already");
	if (text->kind == TYPED_CONDITIONAL)
		return refuse(call, "this takes no choice of texts; put it around each of them");
	return add(checker, call,
		   (struct typed_node){ .kind = TYPED_SHAPE,
					.type = &type_string,
					.left = text,
					.length = SIZE_MAX });
}

static const struct typed_node *shape_prefix(struct checker *checker, const struct node *call,
					     struct typed_node shape, const struct type *type)
{
	if (call->right->kind != NODE_NUMBER)
		return refuse(call->right, "write the length of a shape as a plain number");
	shape.type = type;
	shape.length = MIN(shape.length, call->right->number);
	return add(checker, call, shape);
}

// str(start, length) and buf(start, length).
static const struct typed_node *check_prefix(struct checker *checker, const struct node *call,
					     const struct type *type)
{
	const struct typed_node *start = check_node(checker, call->left), *length;

	if (start && start->kind == TYPED_SHAPE)
		return shape_prefix(checker, call, *start, type);
	if (start && start->kind == TYPED_CONDITIONAL && type_is_text(start->type))
		return refuse(call,
			      "this cannot shorten a choice of texts; put it around each of them");
	if (start)
		start = type_is_text(start->type) ? as_text(checker, start, checker->string_max)
						  : as_number(start);
	if (!start || !(length = check_number(checker, call->right)))
		return NULL;
	return add(checker, call,
		   (struct typed_node){
			   .kind = TYPED_PREFIX, .type = type, .left = start, .right = length });
}

static const struct typed_node *check_str(struct checker *checker, const struct node *call)
{
	const struct typed_node *text;
	struct typed_node copy;

	if (call->right)
		return check_prefix(checker, call, &type_string);
	if (!(text = as_text(checker, check_node(checker, call->left), checker->string_max)))
		return NULL;
	copy = *text;
	// str(probe) is plain text, which equals only the whole provider:name.
	if (copy.kind == TYPED_PROBE)
		copy.kind = TYPED_LITERAL;
	return add(checker, call, copy);
}

static const struct typed_node *check_buf(struct checker *checker, const struct node *call)
{
	return check_prefix(checker, call, &type_bytes);
}

typedef const struct typed_node *call_checker(struct checker *checker, const struct node *call);

static call_checker *const call_checkers[FUNCTION_COUNT] = {
	[FUNCTION_STR] = check_str,
	[FUNCTION_BUF] = check_buf,
	[FUNCTION_SHAPE] = check_shape,
};

// C's integer promotions. A pointer counts as an unsigned integer.
static const struct type *promoted(const struct checker *checker, const struct type *type)
{
	uint8_t size = type_size(type, checker->site->pointer_size);

	return size < 4 ? &type_s32 : type_integer(size, type->is_signed);
}

// C's usual arithmetic conversions.
static const struct type *common_type(const struct checker *checker, const struct type *left,
				      const struct type *right)
{
	left = promoted(checker, left);
	right = promoted(checker, right);
	if (left->size != right->size)
		return left->size > right->size ? left : right;
	return left->is_signed ? right : left;
}

static const struct typed_node *check_unary(struct checker *checker, const struct node *node)
{
	struct typed_node typed = { .kind = TYPED_UNARY,
				    .type = &type_s32,
				    .left = check_number(checker, node->left) };

	if (!typed.left)
		return NULL;
	if (node->kind == NODE_NOT) {
		typed.op = OP_EQUAL;
	} else if (node->kind != NODE_CAST) {
		typed.op = node->kind == NODE_NEGATE ? OP_MULTIPLY : OP_XOR;
		typed.number = -1;
		typed.type = promoted(checker, typed.left->type);
	} else if (node->type->kind == TYPE_BOOL) {
		typed.op = OP_UNEQUAL;
	} else {
		typed.kind = TYPED_CAST;
		typed.type = node->type;
	}
	return add(checker, node, typed);
}

static bool is_comparison(enum step_op op)
{
	return op >= OP_EQUAL && op <= OP_GREATER_OR_EQUAL;
}

static const struct typed_node *combine_numbers(struct checker *checker, const struct node *node,
						const struct typed_node *left,
						const struct typed_node *right)
{
	enum step_op op = node->op;
	bool left_is_pointer = left->type->kind == TYPE_POINTER;
	bool right_is_pointer = right->type->kind == TYPE_POINTER;
	const struct type *common = common_type(checker, left->type, right->type);
	struct typed_node typed = { .op = op, .left = left, .right = right };

	if (op == OP_LAND || op == OP_LOR) {
		typed.kind = TYPED_LOGIC;
		typed.type = &type_s32;
	} else if (op == OP_SHIFT_LEFT || op == OP_SHIFT_RIGHT) {
		typed.kind = TYPED_SHIFT;
		typed.type = typed.operand_type = promoted(checker, left->type);
	} else if (op == OP_SUBTRACT && left_is_pointer && right_is_pointer) {
		typed.kind = TYPED_DISTANCE;
		typed.type = type_integer(common->size, true);
	} else if ((op == OP_SUBTRACT && left_is_pointer) ||
		   (op == OP_SUM && left_is_pointer != right_is_pointer)) {
		typed.kind = TYPED_OFFSET;
		typed.type = left_is_pointer ? left->type : right->type;
	} else {
		typed.kind = TYPED_ARITHMETIC;
		typed.operand_type = common;
		typed.type = is_comparison(op) ? &type_s32 : common;
	}
	return add(checker, node, typed);
}

// A tracepoint's array of numbers is an argument for each, called "name[0]" and so on.
static int find_element(const struct site *site, const struct node *node)
{
	char name[128];

	if (node->kind != NODE_INDEX || node->left->kind != NODE_NAME ||
	    node->right->kind != NODE_NUMBER)
		return -ENOENT;
	snprintf(name, sizeof name, "%s[%llu]", node->left->text,
		 (unsigned long long)node->right->number);
	return site_find_argument(site, name);
}

// *pointer and pointer[index].
static const struct typed_node *check_load(struct checker *checker, const struct node *node)
{
	int element = find_element(checker->site, node);
	const struct typed_node *address, *index = NULL;

	if (element >= 0)
		return argument(checker, node, element);
	if (!(address = check_number(checker, node->left)) ||
	    (node->right && !(index = check_number(checker, node->right))))
		return NULL;
	if (address->type->kind == TYPE_ABSENT)
		return address;
	if (address->type->kind != TYPE_POINTER || address->type->target->kind == TYPE_VOID)
		return refuse(node, "say what type to read, as in *(u32 *)(arg0 + 8)");
	if (index)
		address = add(checker, node,
			      (struct typed_node){ .kind = TYPED_OFFSET,
						   .op = OP_SUM,
						   .type = address->type,
						   .left = address,
						   .right = index });
	return add(checker, node,
		   (struct typed_node){ .kind = TYPED_UNARY,
					.op = OP_LOAD,
					.type = address->type->target,
					.left = address });
}

static const struct typed_node *truth(struct checker *checker, const struct node *node,
				      bool is_true)
{
	return add(checker, node,
		   (struct typed_node){
			   .kind = TYPED_CONSTANT, .type = &type_s32, .number = is_true });
}

// `probe` is known already, so no step need compare it. It matches with or without its provider.
static const char *probe_name_like(const struct checker *checker, const char *text)
{
	return strchr(text, ':') ? checker->label : checker->site->name;
}

static const struct typed_node *check_glob(struct checker *checker, const struct node *node)
{
	const char *pattern = node->right->text;
	const struct typed_node *text;

	if (node->right->kind != NODE_STRING)
		return refuse(node->right, "a pattern in quotes must follow ~");
	text = check_node(checker, node->left);
	if (text && text->kind == TYPED_PROBE)
		return truth(checker, node,
			     !fnmatch(pattern, probe_name_like(checker, pattern), 0) ||
				     !fnmatch(pattern, checker->label, 0));
	if (!(text = as_text(checker, text, checker->string_max)))
		return NULL;
	return add(checker, node,
		   (struct typed_node){
			   .kind = TYPED_GLOB, .type = &type_s32, .left = text, .text = pattern });
}

static bool is_in_quotes(const struct typed_node *typed)
{
	return typed->source->kind == NODE_STRING;
}

// Enough of a string to tell whether it equals the other side.
static size_t compared_length(const struct checker *checker, const struct typed_node *other)
{
	return is_in_quotes(other) ? MIN(other->length, checker->string_max) : checker->string_max;
}

static const struct typed_node *compare_texts(struct checker *checker, const struct node *node,
					      const struct typed_node *left,
					      const struct typed_node *right)
{
	const struct typed_node *literal = is_in_quotes(left) ? left : right;
	struct typed_node typed = { .kind = TYPED_SAME_TEXT, .op = node->op, .type = &type_s32 };

	if (is_in_quotes(literal) && (literal == left ? right : left)->kind == TYPED_PROBE)
		return truth(
			checker, node,
			probe_names_equal(literal->text, probe_name_like(checker, literal->text)) ==
				(node->op == OP_EQUAL));
	if (!(typed.left = as_text(checker, left, compared_length(checker, right))) ||
	    !(typed.right = as_text(checker, right, compared_length(checker, left))))
		return NULL;
	return add(checker, node, typed);
}

static bool is_declared_string(const struct typed_node *typed)
{
	return typed->kind == TYPED_ARGUMENT && type_is_c_string(typed->type);
}

// Two arguments that are declared as strings compare by their text. Other pointers compare by
// their address, as in `text == 0`.
static bool are_texts(const struct typed_node *left, const struct typed_node *right)
{
	return type_is_text(left->type) || type_is_text(right->type) ||
	       (is_declared_string(left) && is_declared_string(right));
}

static const struct typed_node *check_binary(struct checker *checker, const struct node *node)
{
	const struct typed_node *left = check_node(checker, node->left);
	const struct typed_node *right = left ? check_node(checker, node->right) : NULL;

	if (!right)
		return NULL;
	if (node_tests_equality(node) && are_texts(left, right))
		return checker->place->stage == STAGE_SPAN
			       ? refuse(node, ONLY_NUMBERS)
			       : compare_texts(checker, node, left, right);
	if (!as_number(left) || !as_number(right))
		return NULL;
	return combine_numbers(checker, node, left, right);
}

// If either choice is a text, or both point to one, so is the result.
static const struct typed_node *check_conditional(struct checker *checker, const struct node *node)
{
	struct typed_node typed = { .kind = TYPED_CONDITIONAL };
	const struct type *left, *right;

	if (!(typed.condition = check_number(checker, node->left)) ||
	    !(typed.left = check_node(checker, node->right->left)) ||
	    !(typed.right = check_node(checker, node->right->right)))
		return NULL;
	left = typed.left->type;
	right = typed.right->type;
	if (type_is_text(left) || type_is_text(right) ||
	    (type_is_c_string(left) && type_is_c_string(right))) {
		typed.type = left->kind == TYPE_BYTES || right->kind == TYPE_BYTES ? &type_bytes
										   : &type_string;
		if (!(typed.left = as_text(checker, typed.left, checker->string_max)) ||
		    !(typed.right = as_text(checker, typed.right, checker->string_max)))
			return NULL;
	} else if (as_number(typed.left) && as_number(typed.right)) {
		bool is_one_enum = left->enumeration && left->enumeration == right->enumeration;

		typed.type = left->kind == TYPE_POINTER || is_one_enum ? left
			     : right->kind == TYPE_POINTER	       ? right
							   : common_type(checker, left, right);
	} else {
		return NULL;
	}
	return add(checker, node, typed);
}

static bool reads_memory(const struct node *node)
{
	return node->kind == NODE_CALL || node->kind == NODE_DEREFERENCE ||
	       node->kind == NODE_INDEX || node->kind == NODE_GLOB;
}

const struct typed_node *check_node(struct checker *checker, const struct node *node)
{
	const struct carried *carried = stages_find_carried(checker->place->stages, node);

	if (carried && carried->stage != checker->place->stage)
		return add(checker, node,
			   (struct typed_node){ .kind = TYPED_CARRIED,
						.type = &type_s64,
						.index = carried->index });
	if (checker->place->stage == STAGE_SPAN && reads_memory(node))
		return refuse(node, ONLY_NUMBERS);
	switch (node->kind) {
	case NODE_CONDITIONAL:
		return check_conditional(checker, node);
	case NODE_NUMBER:
		return add(checker, node,
			   (struct typed_node){ .kind = TYPED_CONSTANT,
						.type = node->type,
						.number = node->number });
	case NODE_STRING:
		return add(checker, node,
			   (struct typed_node){ .kind = TYPED_LITERAL,
						.type = &type_string,
						.text = node->text,
						.length = node->length });
	case NODE_NAME:
		return check_name(checker, node);
	case NODE_CALL:
		return call_checkers[node->function](checker, node);
	case NODE_DEREFERENCE:
	case NODE_INDEX:
		return check_load(checker, node);
	case NODE_GLOB:
		return check_glob(checker, node);
	case NODE_BINARY:
		return check_binary(checker, node);
	default:
		return check_unary(checker, node);
	}
}

const struct typed_node *check_field(struct checker *checker, const struct node *node)
{
	return as_field(checker, check_node(checker, node));
}

const struct typed_node *check_argument_field(struct checker *checker, size_t index)
{
	return as_field(checker, argument(checker, NULL, index));
}
