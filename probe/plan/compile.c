#include "plan/compile.h"

#include "bpf/control.h"
#include "plan/compile_expression.h"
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
	switch (node->type->kind) {
	case TYPE_STRING:
		return node->kind == TYPED_PROBE ? FIELD_PROBE : FIELD_STRING;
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

// Appends the value to the record. `text_flags` are for the step that appends a text, if any does.
static void compile_field(struct builder *builder, const struct typed_node *node,
			  enum field_kind kind, uint8_t text_flags)
{
	const uint8_t reg = REGISTER_FIRST_FREE;
	size_t first_step = builder->steps->count;
	struct value value;

	if (kind == FIELD_PROBE)
		return;
	if (type_is_text(node->type)) {
		builder_add(builder, compile_text(builder, node, reg))->flags |= text_flags;
		return;
	}
	value = compile_number(builder, node, reg);
	flag_result(builder, value, first_step, STEP_EMIT);
	if (kind == FIELD_GUESS)
		builder_add(builder, step_on(OP_GUESS, reg, value.reg, builder->string_max))
			->flags |= text_flags;
}

static void compile_pair_key(struct builder *builder, const struct typed_node *key)
{
	enum field_kind kind = field_kind_of(key, false);

	compile_field(builder, key, kind, STEP_KEY);
	builder_add(builder, (struct step){ .op = OP_PAIR,
					    .a = kind == FIELD_PROBE ? REGISTER_ZERO
								     : REGISTER_FIRST_FREE });
}

// Without --key, the handler finds out whether a START and its END share one of these arguments.
static void compile_marks(struct builder *builder)
{
	const struct site *site = builder->site;

	for (size_t i = 0; i < MIN(site->argument_count, MARKS); i++) {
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

int compile_question(struct builder *builder, const struct question *question,
		     const struct typed_question *typed, enum span_role role, struct schema *schema)
{
	bool may_guess = !question->is_raw && builder->site->source->is_in_process;

	if (typed->pair_key)
		compile_pair_key(builder, typed->pair_key);
	else if (role != ROLE_HIT)
		compile_marks(builder);
	if (typed->filter)
		compile_filter(builder, typed->filter);
	for (size_t i = 0; i < typed->fields.count; i++) {
		const struct typed_node *node = typed->fields.items[i];
		struct field *field = &schema->fields.items[i];

		field->kind = field_kind_of(node, may_guess);
		field->is_signed = node->type->is_signed;
		field->enumeration = node->type->enumeration;
		compile_field(builder, node, field->kind, schema->has_key ? STEP_KEY : 0);
	}
	if (typed->value) {
		compile_value(builder, typed->value);
		schema->value_is_signed = typed->value->type->is_signed;
	}
	return builder->error;
}
