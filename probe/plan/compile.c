#include "plan/compile.h"

#include "bpf/control.h"
#include "plan/compile_object.h"
#include "source/source.h"

// Flags the step that has computed the value. If none since `first_step` has, it adds a copy.
static void flag_result(struct builder *builder, struct value value, size_t first_step,
			enum step_flag flag)
{
	step_list *steps = builder->steps;

	if (steps->count == first_step || steps->items[steps->count - 1].result != value.reg)
		builder_add(builder, step_copy(REGISTER_FIRST_FREE, value.reg));
	steps->items[steps->count - 1].flags |= flag;
}

static enum field_kind field_kind_of(const struct typed_node *node, bool may_guess)
{
	if (node->kind == TYPED_SOCKADDR || node->kind == TYPED_SYMBOL)
		return node->kind == TYPED_SYMBOL ? FIELD_SYMBOL : FIELD_SOCKADDR;
	if (node->is_formatted && !node->type->enumeration && !type_is_text(node->type))
		return FIELD_POINTER;
	switch (node->type->kind) {
	case TYPE_STRUCT:
		return FIELD_STRUCT;
	case TYPE_ARRAY:
		return FIELD_ARRAY;
	case TYPE_STRING:
		return node->kind == TYPED_PROBE       ? FIELD_PROBE
		       : node->kind == TYPED_SPAN_NAME ? FIELD_SPAN_NAME
						       : FIELD_STRING;
	case TYPE_BYTES:
		return FIELD_BYTES;
	case TYPE_FLOAT:
		return node->type->size == sizeof(float) ? FIELD_FLOAT : FIELD_DOUBLE;
	case TYPE_POINTER:
		return FIELD_POINTER;
	case TYPE_UNDECLARED:
		return may_guess ? FIELD_GUESS : FIELD_INTEGER;
	default:
		return FIELD_INTEGER;
	}
}

static void describe_field(struct field *field, const struct typed_node *node, bool may_guess)
{
	field->kind = field_kind_of(node, may_guess);
	field->is_signed = node->type->is_signed;
	field->enumeration = node->type->enumeration;
	field->is_formatted = node->is_formatted;
	field->is_cut = node->is_cut;
	for (const struct typed_node *part = typed_has_parts(node) ? node->right : NULL; part;
	     part = part->right)
		describe_field(
			vec_push(&field->members,
				 (struct field){ .name = part->text ? xstrdup(part->text) : NULL }),
			part->left, false);
}

// Appends the value to the record. `text_flags` are for the step that appends a text, if any does.
static void compile_field(struct builder *builder, const struct typed_node *node,
			  enum field_kind kind, uint8_t text_flags)
{
	const uint8_t reg = REGISTER_FIRST_FREE;
	size_t first_step = builder->steps->count;
	struct value value;

	if (field_is_in_schema(kind))
		return;
	if (field_has_parts(kind)) {
		compile_parts(builder, node, text_flags);
		return;
	}
	if (type_is_text(node->type)) {
		compile_text(builder, node, reg, text_flags);
		return;
	}
	value = compile_number(builder, node, reg);
	if (kind == FIELD_GUESS)
		builder_add(builder, step_on(OP_GUESS, reg, value.reg, builder->string_max))
			->flags |= text_flags;
	else
		flag_result(builder, value, first_step, STEP_EMIT);
}

static void compile_pair_key(struct builder *builder, const struct typed_node *key)
{
	enum field_kind kind = field_kind_of(key, false);

	compile_field(builder, key, kind, STEP_KEY);
	builder_add(builder, (struct step){ .op = OP_PAIR,
					    .a = field_is_in_schema(kind) ? REGISTER_ZERO
									  : REGISTER_FIRST_FREE });
}

// Without --key, the handler finds out whether a START and its END share one of these arguments.
static void compile_marks(struct builder *builder, size_t count)
{
	const struct site *site = builder->site;

	for (size_t i = 0; i < MIN(site->argument_count - site->printed_count, count); i++) {
		size_t first_step = builder->steps->count;
		struct value value =
			builder_operand(builder, &site->arguments[i].operand, REGISTER_FIRST_FREE);

		flag_result(builder, value, first_step, STEP_MARK);
	}
}

static void compile_filter(struct builder *builder, const struct typed_node *filter)
{
	struct value value = compile_number(builder, filter, REGISTER_FIRST_FREE);

	builder_add(builder, (struct step){ .op = OP_FILTER, .a = value.reg });
}

static void compile_value(struct builder *builder, const struct typed_node *node)
{
	struct value value = compile_number(builder, node, REGISTER_RESULT);

	if (value.reg != REGISTER_RESULT)
		builder_add(builder, step_copy(REGISTER_RESULT, value.reg));
}

// Adds a step that takes the node's value to a place outside the registers.
static void compile_store(struct builder *builder, const struct typed_node *node, enum step_op op,
			  uint64_t index)
{
	struct value value = compile_number(builder, node, REGISTER_FIRST_FREE);

	builder_add(builder, step_on(op, REGISTER_FIRST_FREE, value.reg, index))->flags |=
		value.type->is_signed ? STEP_SIGNED : 0;
}

void compile_pairing(struct builder *builder, const struct typed_stage *typed, uint32_t features,
		     bool is_start)
{
	if (typed->pair_key)
		compile_pair_key(builder, typed->pair_key);
	// The first argument of a START that has an inner probe says whether it is one.
	else if (features & FEATURE_INNER_PROBE)
		compile_marks(builder, is_start);
	else if (!(features & (FEATURE_SINGLE_SPAN | FEATURE_IS_CONTEXT)))
		compile_marks(builder, MARKS);
}

void compile_stage(struct builder *builder, const struct question *question,
		   const struct typed_stage *typed, struct schema *schema)
{
	bool may_guess = !question->is_raw && builder->site->source->is_in_process;

	vec_each(filter, &typed->filters)
		compile_filter(builder, *filter);
	vec_each(carried, &typed->carried)
		compile_store(builder, carried->node, OP_CARRY, carried->index);
	for (size_t i = 0; i < typed->fields.count; i++) {
		const struct typed_node *node = typed->fields.items[i];
		struct field *field = &schema->fields.items[i];

		if (!node)
			continue;
		describe_field(field, node, may_guess);
		compile_field(builder, node, field->kind, schema->has_key ? STEP_KEY : 0);
	}
	for (size_t i = 0; i < typed->values.count; i++) {
		const struct typed_node *node = typed->values.items[i];

		schema->signed_values |= node->type->is_signed << i;
		if (i)
			compile_store(builder, node, OP_SET_EXTRA, i - 1);
		else
			compile_value(builder, node);
	}
}
