#include "plan/capture.h"

#include "plan/compile.h"
#include "plan/duties.h"
#include "query/same_expression.h"
#include "recording/site.h"
#include "source/function_site.h"
#include "source/source.h"

_Static_assert((int)FIELD_PARTS_MAX <= WHOLE_PARTS_MAX, "every whole can be recorded");

struct capture {
	const struct question *question;
	const struct site *site;
	const struct typed_stage *checked;
	struct schema *schema;
	struct typed_stage typed; // what is sent
	VEC(struct typed_node *) nodes;
	struct recorded_site recorded;
};

static const struct typed_node *add_node(struct capture *capture, struct typed_node node)
{
	return *vec_push(&capture->nodes, xmemdup(&node, sizeof node));
}

static void add_field(struct capture *capture, const struct typed_node *node)
{
	vec_push(&capture->typed.fields, node);
	vec_push(&capture->schema->fields,
		 (struct field){ .name = xasprintf("%zu", capture->recorded.values.count) });
}

static void add_number(struct capture *capture, const struct typed_node *node)
{
	add_field(capture,
		  add_node(capture, (struct typed_node){
					    .kind = TYPED_CAST, .type = &type_u64, .left = node }));
}

static void add_string(struct capture *capture, const struct typed_node *pointer)
{
	add_field(capture, add_node(capture, (struct typed_node){
						     .kind = TYPED_C_STRING,
						     .type = &type_string,
						     .left = pointer,
						     .length = capture->question->string_max }));
}

static const struct type *array_type(bool is_string)
{
	static const struct type characters = { .kind = TYPE_DYNAMIC_ARRAY, .target = &type_char };
	static const struct type bytes = { .kind = TYPE_DYNAMIC_ARRAY, .target = &type_u8 };

	return is_string ? &characters : &bytes;
}

static struct operand operand_for(const struct type *type, uint8_t pointer_size)
{
	return (struct operand){ .kind = OPERAND_MEMORY,
				 .size = type_size(type, pointer_size),
				 .is_signed = type->is_signed,
				 .is_float = type->kind == TYPE_FLOAT };
}

static const struct type *recorded_type(const struct typed_node *node)
{
	if (node->type->kind == TYPE_ABSENT)
		return &type_s32;
	if (!type_is_text(node->type) && !typed_has_parts(node))
		return node->type;
	return array_type(node->type->kind != TYPE_BYTES && node->kind != TYPED_WHOLE);
}

static struct recorded_part describe_part(const struct typed_node *node, const char *name)
{
	struct recorded_part described = { .name = name ? xstrdup(name) : NULL };

	if (node->kind != TYPED_WHOLE) {
		described.type = recorded_type(node);
		return described;
	}
	described.is_array = node->type->kind == TYPE_ARRAY;
	described.is_cut = node->is_cut;
	for (const struct typed_node *part = node->right; part; part = part->right)
		vec_push(&described.parts, describe_part(part->left, part->text));
	return described;
}

// The pointer of a declared string is kept too.
static const struct typed_node *as_written(const struct typed_node *node)
{
	return node->kind == TYPED_C_STRING && node->left->source == node->source &&
			       type_is_c_string(node->left->type)
		       ? node->left
		       : node;
}

static struct recorded_value describe_value(const struct capture *capture,
					    const struct typed_node *node, enum value_role role)
{
	struct recorded_value value = { .role = role,
					.type = recorded_type(node),
					.is_formatted =
						node->is_formatted || (typed_has_parts(node) &&
								       node->kind != TYPED_WHOLE) };

	value.operand = operand_for(value.type, capture->site->pointer_size);
	if (value.type->kind == TYPE_DYNAMIC_ARRAY) {
		value.text = VALUE_ONLY_TEXT;
		value.operand = operand_for(&type_u64, 0);
	} else if (type_is_c_string(value.type)) {
		value.text = VALUE_STRING;
	} else if (value.type->kind == TYPE_UNDECLARED && !capture->question->is_raw &&
		   capture->site->source->is_in_process) {
		value.text = VALUE_STRING;
		value.is_guess = true;
	}
	value.steps_by_type = value.type->kind == TYPE_POINTER && !value.text;
	if (node->type->kind == TYPE_ABSENT)
		value.operand.kind = OPERAND_UNREADABLE;
	if (node->kind == TYPED_WHOLE) {
		struct recorded_part whole = describe_part(node, NULL);

		value.whole = xmemdup(&whole, sizeof whole);
	}
	return value;
}

static void add_value(struct capture *capture, struct recorded_value value,
		      const struct typed_node *node)
{
	if (value.is_guess || !value_has_number(&value)) {
		add_field(capture, node);
	} else {
		add_number(capture, node);
		if (value.text == VALUE_STRING)
			add_string(capture, node);
		else if (value.text == VALUE_COUNTED)
			add_field(capture, node);
	}
	vec_push(&capture->recorded.values, value);
}

// With --print 'str(arg1)', every question can take arg1 as a string.
static bool is_printed_as_string(const struct capture *capture, size_t index)
{
	vec_each(field, &capture->checked->fields)
		if ((*field)->kind == TYPED_C_STRING && (*field)->left->kind == TYPED_ARGUMENT &&
		    (*field)->left->index == index)
			return true;
	return false;
}

// A later question may declare the argument anew, so the recording keeps what its note says.
static void add_argument(struct capture *capture, size_t index)
{
	const struct argument *argument = &capture->site->arguments[index];
	const struct typed_node *node = as_written(capture->checked->fields.items[index]);
	struct recorded_value value = describe_value(capture, node, VALUE_ARGUMENT);

	value.name = argument->name;
	value.steps_by_type &= argument->location != NULL;
	if (argument->type->kind == TYPE_COUNTED_TEXT) {
		value.type = argument->type;
		value.text = VALUE_COUNTED;
	} else if (value_has_number(&value) && is_printed_as_string(capture, index)) {
		value.text = VALUE_STRING;
		value.is_guess = false;
	}
	if (node->kind == TYPED_ARGUMENT && value_has_number(&value) && !argument->location &&
	    type_size(value.type, capture->site->pointer_size) >= argument->operand.size)
		value.operand = argument->operand;
	add_value(capture, value, node);
}

static bool contains(const struct node *tree, const struct node *node)
{
	return tree && (tree == node || contains(tree->left, node) || contains(tree->right, node));
}

// A name in the expression that the site does not have, or NULL.
static const struct node *find_absent(const struct capture *capture, const struct node *root)
{
	vec_each(name, &capture->checked->absent_names)
		if (contains(root, *name))
			return *name;
	return NULL;
}

static int add_printed(struct capture *capture, const struct expression *expression,
		       const struct typed_node *node)
{
	const struct node *root = expression->root;
	int hidden = site_find_argument(capture->site, expression->label);
	struct recorded_value value;

	if (find_absent(capture, root) || (hidden >= 0 && root->kind == NODE_NAME &&
					   site_find_argument(capture->site, root->text) == hidden))
		return 0;
	if (hidden >= 0)
		return expression_error(
			root, "%.200s has an argument called %.64s too; choose another label",
			capture->schema->label, expression->label);
	// A record does not carry the probe's name unless that is plain text.
	if ((node = as_written(node))->kind == TYPED_PROBE) {
		struct typed_node literal = *node;

		literal.kind = TYPED_LITERAL;
		node = add_node(capture, literal);
	}
	value = describe_value(capture, node, VALUE_PRINTED);
	value.name = expression->label;
	value.expression = node_spell(root);
	add_value(capture, value, node);
	return 0;
}

static bool is_named_as(const struct capture *capture, enum span_role role)
{
	vec_each(pattern, &capture->question->patterns)
		if (pattern->role == role &&
		    duties_is_for(capture->question, pattern, capture->site))
			return true;
	return false;
}

// As in latency, --if chooses a span by its START. An END must still find that START, and not one
// around it, so all of a span's hits are kept.
static int add_filter(struct capture *capture, const struct typed_node *filter)
{
	const struct node *absent = find_absent(capture, capture->question->filter.root);
	bool is_start = is_named_as(capture, ROLE_START);

	// A function's entry is always named as a probe too.
	if (is_named_as(capture, ROLE_HIT) && !(is_start && capture->site->function)) {
		vec_push(&capture->typed.filters, filter);
	} else if (is_start && absent) {
		return expression_error(
			absent,
			"--if chooses a span by its START, and %.200s has no such name; filter when you read the recording",
			capture->schema->label);
	} else if (is_start) {
		capture->recorded.has_filtered_starts = true;
		add_number(capture, filter);
	}
	return 0;
}

static void add_role(struct capture *capture, enum value_role role, enum value_text text)
{
	vec_push(&capture->recorded.values, (struct recorded_value){ .role = role, .text = text });
}

// These have no fields, as the record has them in other places.
static void add_surroundings(struct capture *capture)
{
	const struct function_site *function = capture->site->function;

	if (capture->question->has_sleeps)
		add_role(capture, VALUE_SLEEPS, VALUE_ONLY_TEXT);
	if (capture->question->has_stack)
		add_role(capture, VALUE_STACK, VALUE_ONLY_TEXT);
	if (!function)
		return;
	add_role(capture, VALUE_FRAME, VALUE_HAS_NO_TEXT);
	add_role(capture, VALUE_RETURN_ADDRESS, VALUE_HAS_NO_TEXT);
	if (function->is_go)
		add_role(capture, VALUE_GOROUTINE, VALUE_HAS_NO_TEXT);
	capture->recorded.is_in_no_span = !function->is_return && function->copy.inlined_die;
}

static int add_values(struct capture *capture)
{
	const struct question *question = capture->question;
	size_t argument_count = capture->site->argument_count;
	int error = 0;

	for (size_t i = 0; i < argument_count; i++)
		add_argument(capture, i);
	for (size_t i = 0; i < question->fields.count && !error; i++)
		error = add_printed(capture, &question->fields.items[i],
				    capture->checked->fields.items[argument_count + i]);
	vec_each(filter, &capture->checked->filters)
		error = error ?: add_filter(capture, *filter);
	add_surroundings(capture);
	if (!error && capture->typed.fields.count > FIELDS_MAX)
		return diag_error(
			EUSAGE,
			"%.200s would have more than %d numbers and texts in a recording; --print fewer, or leave it out",
			capture->schema->label, FIELDS_MAX);
	return error;
}

static void describe_site(const struct capture *capture)
{
	struct sink message;

	sink_open_memory(&message);
	site_encode(&message, &capture->recorded);
	capture->schema->site_size = message.cursor - message.start;
	capture->schema->site = xmemdup(message.start, capture->schema->site_size);
	sink_close(&message);
	capture->schema->has_only_numbers = !capture->recorded.has_filtered_starts;
	vec_each(value, &capture->recorded.values)
		capture->schema->has_only_numbers &= value->role <= VALUE_PRINTED && !value->text;
}

int capture_compile(struct builder *builder, const struct question *question,
		    const struct typed_stage *typed, struct schema *schema)
{
	const struct site *site = builder->site;
	struct capture capture = { .question = question,
				   .site = site,
				   .checked = typed,
				   .schema = schema,
				   .recorded = { .source = site->source->kind,
						 .provider = schema->provider,
						 .name = schema->name,
						 .pointer_size = site->pointer_size } };
	int error = add_values(&capture);

	if (!error) {
		compile_stage(builder, question, &capture.typed, schema);
		describe_site(&capture);
	}
	vec_each(value, &capture.recorded.values) {
		free(value->expression);
		whole_free(value->whole);
	}
	vec_free(&capture.recorded.values);
	vec_each(node, &capture.nodes)
		free(*node);
	vec_free(&capture.nodes);
	typed_stage_free(&capture.typed);
	return error;
}
