// Any text is a list of expressions or a mistake, and its steps stay within the handler's limits.
#include "plan/plan.h"
#include "source/source.h"

#include <assert.h>
#include <string.h>

static int keep_arguments(struct site *site, const struct question *question)
{
	(void)site;
	(void)question;
	return 0;
}

static const struct source described_source = { .is_in_process = true, .describe = keep_arguments };

static void describe(struct site *site)
{
	static const struct type text = { .kind = TYPE_POINTER, .target = &type_char };
	static const struct type wide = { .kind = TYPE_POINTER, .target = &type_char16 };
	static const struct type counted = { .kind = TYPE_COUNTED_TEXT,
					     .target = &type_char,
					     .length_index = 1 };
	static const struct type array = { .kind = TYPE_ARRAY, .target = &type_u8, .count = 6 };
	static const struct type dynamic = { .kind = TYPE_DYNAMIC_ARRAY, .target = &type_char };
	static const struct parameter parameters[] = {
		{ .name = NULL, .type = &type_undeclared },
		{ .name = "n", .type = &type_s16 },
		{ .name = "text", .type = &text },
		{ .name = "counted", .type = &counted },
		{ .name = "wide", .type = &wide },
		{ .name = "ratio", .type = &type_double },
		{ .name = "array", .type = &array },
		{ .name = "dynamic", .type = &dynamic },
		{ .name = "args[1]", .type = &type_u64 },
	};

	*site = (struct site){
		.source = &described_source, .provider = "p", .name = "n", .pointer_size = 8
	};
	for (size_t i = 0; i < LENGTH(parameters); i++)
		site_add_argument(site, parameters[i].name, parameters[i].type,
				  (struct operand){ .kind = i % 2 ? OPERAND_MEMORY : OPERAND_VALUE,
						    .size = 8,
						    .address_size = 8,
						    .base = { .number = (int8_t)i, .size = 8 },
						    .index.number = REGISTER_NONE });
}

static void plan_fields(const question_list *questions)
{
	static struct site site;
	static struct plan plan;
	struct diag_message why;

	describe(&site);
	plan_init(&plan, questions);
	if (diag_captured(&why, plan_add(&plan, &site)) == 0) {
		for (const struct step *step = plan.steps.items + 1;
		     step < plan.steps.items + plan.steps.count; step++)
			assert(step->a < REGISTER_COUNT && step->b < REGISTER_COUNT &&
			       step->result > REGISTER_ZERO && step->result < REGISTER_COUNT);
		diag_captured(&why, plan_check(&plan));
	}
	plan_free(&plan);
}

static const signature_list *declarations(void)
{
	static const char text[] =
		"enum e { A, B }; struct s { int n : 3; char t[4], *p; enum e e; float f[40]; "
		"union { struct s *next; long double x; }; std::string name; };";
	static signature_list list;

	if (!list.files.count)
		signature_parse_providers(&list, "x.d", text, sizeof text - 1);
	return &list;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct question question = { .kind = QUESTION_COUNT,
				     .signatures = declarations(),
				     .string_max = 4096 };
	char *text = memcpy(xcalloc(size + 1, 1), data, size);
	struct diag_message why;

	vec_push(&question.patterns, (struct pattern){ .provider = "*", .name = "*" });
	if (!diag_captured(&why, expression_parse_list(&question.fields, "--by", text)) &&
	    question.fields.count <= FIELDS_MAX)
		plan_fields(&(question_list){ &question, 1, 1 });
	vec_each(field, &question.fields)
		expression_free(field);
	vec_free(&question.fields);
	vec_free(&question.patterns);
	free(text);
	return 0;
}
