#include "output/flame_path.h"

#include "output/call_paths.h"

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

static bool frame_of_key(const struct tuple *key, size_t depth, struct datum *frame)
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

static size_t frames_of_span(const struct question *question)
{
	return MAX(question->fields.count, 1);
}

const struct tuple *flame_path_key(const struct question *question, const struct summary_row *row,
				   size_t depth)
{
	const struct call_path *path = (const struct call_path *)row;

	if (!question->has_call_paths)
		return &row->key;
	depth /= frames_of_span(question);
	return depth <= path->depth ? &call_path_at(path, depth)->row.key : NULL;
}

bool flame_path_frame(const struct question *question, const struct summary_row *row, size_t depth,
		      struct datum *frame)
{
	const struct tuple *key = flame_path_key(question, row, depth);

	return key &&
	       frame_of_key(key,
			    question->has_call_paths ? depth % frames_of_span(question) : depth,
			    frame);
}

wide_int flame_path_weight(const struct question *question, const struct summary_row *row)
{
	return question_has_value(question) ? row->sum : row->count;
}
