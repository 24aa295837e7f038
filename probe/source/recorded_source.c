#include "source/recorded_source.h"

#include "query/agreement.h"
#include "query/enumeration.h"
#include "query/function_name.h"
#include "source/function_arguments.h"

struct operand recorded_operand(size_t index)
{
	return (struct operand){ .text = "",
				 .kind = OPERAND_MEMORY,
				 .size = sizeof(uint64_t),
				 .base.number = REGISTER_NONE,
				 .index.number = REGISTER_NONE,
				 .address_size = sizeof(uint64_t),
				 .displacement =
					 (int64_t)(RECORDED_NUMBERS + index * sizeof(uint64_t)) };
}

static struct operand operand_of(const struct recorded_site *recorded,
				 const struct recorded_value *value)
{
	struct operand operand = value->operand,
		       word = recorded_operand(value - recorded->values.items);

	if (!value_has_number(value))
		return word;
	if (operand.kind == OPERAND_MEMORY)
		operand.displacement = word.displacement;
	return operand;
}

static void add_values(struct replayed_site *replayed, enum value_role role)
{
	struct site *site = &replayed->site;

	vec_each(value, &replayed->recorded->values) {
		if (value->role != role)
			continue;
		replayed->values[site->argument_count] = value;
		site->arguments[site->argument_count++] =
			(struct argument){ .name = value->name,
					   .type = value->type,
					   .operand = operand_of(replayed->recorded, value) };
	}
}

// What was recorded takes the place of the built-in signature.
static void declare_anew(struct site *site, const struct question *question)
{
	struct signature recorded = { .count = site->argument_count };
	struct operand operands[USDT_OPERANDS_MAX];
	struct note_arguments note = { .operands = operands,
				       .count = site->argument_count,
				       .pointer_size = site->pointer_size,
				       .builtin = question->is_raw ? NULL : &recorded };
	const struct signature *own;

	for (size_t i = 0; i < site->argument_count; i++) {
		operands[i] = site->arguments[i].operand;
		recorded.parameters[i] = (struct parameter){ .name = site->arguments[i].name,
							     .type = site->arguments[i].type };
	}
	if ((own = usdt_source_own_signature(site, question, &note)) || question->is_raw)
		usdt_source_declare(site, question, own, &note);
}

static bool is_word(const struct type *type)
{
	return type->kind != TYPE_FLOAT && type->kind != TYPE_DYNAMIC_ARRAY &&
	       type_can_be_recorded(type);
}

// Integers and pointers are passed alike, so one can be taken for the other.
static int declare_function_anew(struct site *site, const struct question *question)
{
	const struct signature *signature = function_signature_for(site, question);

	if (!signature)
		return 0;
	for (size_t i = 0; i < signature->count; i++) {
		const struct parameter *parameter = &signature->parameters[i];
		struct argument *argument = &site->arguments[i];

		if (i >= site->argument_count ||
		    is_word(parameter->type) != is_word(argument->type) ||
		    type_size(parameter->type, site->pointer_size) > argument->operand.size)
			return diag_error(
				EUSAGE,
				"%s:%s was recorded with other arguments; give this signature to record",
				site->provider, site->name);
		if (!is_word(parameter->type))
			continue;
		if (parameter->type->kind != TYPE_UNDECLARED)
			argument->type = parameter->type;
		else if (parameter->type->enumeration)
			argument->type =
				enumeration_type(parameter->type->enumeration, sizeof(int), false);
		if (strcmp(argument->name ?: "", "retval") != 0)
			argument->name = parameter->name;
	}
	site->argument_count = signature->count ?: site->argument_count;
	return 0;
}

static int describe(struct site *site, const struct question *question)
{
	struct replayed_site *replayed = (struct replayed_site *)site;
	size_t own_count;
	int error = 0;

	site->argument_count = site->printed_count = 0;
	add_values(replayed, VALUE_ARGUMENT);
	if (site->source->kind == SOURCE_USDT)
		declare_anew(site, question);
	else if (site->source->kind == SOURCE_FUNCTION)
		error = declare_function_anew(site, question);
	else
		error = tracepoint_source.describe(site, question);
	own_count = site->argument_count;
	add_values(replayed, VALUE_PRINTED);
	site->printed_count = site->argument_count - own_count;
	return error;
}

// A function that never returns has no site for that, but is a span all the same.
static void imply_return(struct search *search, const struct recorded_site *entry)
{
	vec_each(sought, &search->patterns)
		if (sought->pattern->role == ROLE_END &&
		    pattern_is_of_call(sought->question, sought->pattern) &&
		    function_name_matches(sought->pattern->name, entry->name))
			sought->nearest.has_match = true;
}

void replayed_site_init(struct replayed_site *replayed, const struct recorded_site *recorded,
			struct search *search)
{
	struct diag_message ignored;
	size_t count = 0;

	*replayed = (struct replayed_site){
		.site = { .source = &replayed->source,
			  .provider = recorded->provider,
			  .name = recorded->name,
			  .pointer_size = recorded->pointer_size,
			  .replayed = replayed,
			  .usdt = { .search = search, .note = &replayed->note } },
		.recorded = recorded,
		.source = *source_of(recorded->source),
		.note = { .provider = recorded->provider,
			  .name = recorded->name,
			  .operand_count = recorded->argument_count },
	};
	replayed->source.describe = describe;
	if (search && recorded->source == SOURCE_FUNCTION && !recorded->is_in_no_span)
		imply_return(search, recorded);
	// An expression of a later release can still be asked for by its label.
	vec_each(value, &recorded->values)
		if (value->role == VALUE_PRINTED)
			diag_captured(&ignored, expression_parse(&replayed->expressions[count++],
								 "--print", value->expression));
}

void replayed_site_free(struct replayed_site *replayed)
{
	for (size_t i = 0; i < LENGTH(replayed->expressions); i++)
		expression_free(&replayed->expressions[i]);
}
