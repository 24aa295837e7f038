#include "output/flame_path.h"

#include <string.h>

static const char *name_at(const struct tuple *key, size_t depth)
{
	const struct stack *stack = key->stack;
	size_t count = stack ? stack->depth + stack->is_cut : 0;

	if (!count && !key->schema->fields.count)
		return depth ? NULL : key->schema->label;
	if (depth >= count)
		return NULL;
	return stack->is_cut && !depth ? "..." : stack->frames[count - 1 - depth];
}

bool flame_path_frame(const struct tuple *key, size_t depth, struct datum *frame)
{
	size_t values = key->schema->fields.count;
	const char *name;

	if (depth < values) {
		*frame = key->data[depth];
		return true;
	}
	if ((name = name_at(key, depth - values)))
		*frame = (struct datum){ .kind = FIELD_STRING,
					 .bytes = name,
					 .length = strlen(name) };
	return name;
}

wide_int flame_path_weight(const struct question *question, const struct summary_row *row)
{
	return question_has_value(question) ? row->sum : row->count;
}
