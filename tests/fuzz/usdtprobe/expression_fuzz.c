// Any text is a list of expressions or a problem, and its steps stay within the handler's limits.
#include "plan/plan.h"

#include <assert.h>
#include <string.h>

static void describe(struct source *source)
{
	static const struct parameter parameters[] = {
		{ 0 },
		{ .name = "n", .kind = PARAMETER_INTEGER, .size = 2, .is_signed = true },
		{ .name = "text", .kind = PARAMETER_STRING },
		{ .name = "counted", .kind = PARAMETER_COUNTED_STRING, .length_index = 1 },
		{ .name = "wide", .kind = PARAMETER_STRING, .char_size = 2 },
		{ .name = "ratio", .kind = PARAMETER_FLOAT },
	};

	*source = (struct source){ .provider = "p",
				   .name = "n",
				   .pointer_size = 8,
				   .argument_count = LENGTH(parameters) };
	for (size_t i = 0; i < LENGTH(parameters); i++) {
		source->arguments[i].parameter = parameters[i];
		source->arguments[i].operand =
			(struct operand){ .kind = i % 2 ? OPERAND_MEMORY : OPERAND_VALUE,
					  .size = 8,
					  .address_size = 8,
					  .base = { .number = (int8_t)i, .size = 8 },
					  .index.number = REGISTER_NONE };
	}
}

static void plan_fields(const struct query *query)
{
	static struct source source;
	static struct plan plan;
	struct problem problem;

	describe(&source);
	plan_init(&plan, query);
	if (plan_add(&plan, &source, &problem) == 0) {
		for (const struct step *step = plan.steps.items + 1;
		     step < plan.steps.items + plan.steps.count; step++)
			assert(step->a < REGISTER_COUNT && step->b < REGISTER_COUNT &&
			       step->result > REGISTER_ZERO && step->result < REGISTER_COUNT);
		plan_check(&plan, &problem);
	}
	plan_free(&plan);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct query query = { .command = COMMAND_COUNT, .string_max = 4096 };
	char *text = memcpy(xcalloc(size + 1, 1), data, size);
	struct problem problem;

	vec_push(&query.patterns, (struct pattern){ .provider = "*", .name = "*" });
	if (!expression_parse_list(&query.fields, "--by", text, &problem) &&
	    query.fields.count <= FIELDS_MAX)
		plan_fields(&query);
	vec_each(field, &query.fields)
		expression_free(field);
	vec_free(&query.fields);
	vec_free(&query.patterns);
	free(text);
	return 0;
}
