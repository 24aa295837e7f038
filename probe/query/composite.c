#include "query/composite.h"

#include <string.h>

// No process has an object as large, and offsets in bits cannot overflow below it.
#define TYPE_SIZE_MAX (1LL << 48)

struct composite *composite_add(type_pool *pool, const char *name, bool is_union,
				composite_completer *complete, void *context, uint64_t key)
{
	struct composite *composite = xcalloc(1, sizeof *composite);

	*composite = (struct composite){ .type.kind = TYPE_STRUCT,
					 .name = name ? xstrdup(name) : NULL,
					 .is_union = is_union,
					 .complete = complete,
					 .context = context,
					 .key = key };
	vec_push(pool, &composite->type);
	return composite;
}

const struct type *type_named(type_pool *pool, const char *name)
{
	return &composite_add(pool, name, false, NULL, NULL, 0)->type;
}

bool type_is_only_named(const struct type *type)
{
	return type->kind == TYPE_STRUCT && !composite_of(type)->complete &&
	       composite_of(type)->completions->state == COMPLETION_NOT_TRIED;
}

const char *type_name_without_keyword(const char *name)
{
	size_t word = strcspn(name, " <");

	return name[word] == ' ' ? name + word + 1 : name;
}

void layout_free(struct layout *layout)
{
	vec_each(member, &layout->members)
		free(member->name);
	vec_free(&layout->members);
	vec_free(&layout->empty_classes);
}

void composite_release(struct composite *composite)
{
	for (size_t i = 0; i < LENGTH(composite->completions); i++) {
		layout_free(&composite->completions[i].layout);
		free(composite->completions[i].flaw);
	}
	free(composite->name);
}

void layout_add_member(struct layout *layout, const char *name, struct member member)
{
	member.name = name ? xstrdup(name) : NULL;
	vec_push(&layout->members, member);
}

int type_layout(const struct type *type, uint8_t pointer_size, const struct layout **layout)
{
	struct composite *composite = composite_of(type);
	struct completion *completion = &composite->completions[pointer_size == 8];

	*layout = &completion->layout;
	if (type_is_only_named(type))
		return -ENOENT;
	if (completion->flaw)
		return diag_error(EUSAGE, "%s", completion->flaw);
	if (completion->state == COMPLETION_RUNNING)
		return diag_error(EINVAL, "struct %.200s contains itself", composite->name ?: "");
	if (completion->state == COMPLETION_NOT_TRIED) {
		completion->state = COMPLETION_RUNNING;
		completion->error =
			composite->complete(composite, pointer_size, &completion->layout);
		completion->state = COMPLETION_DONE;
	}
	return completion->error;
}

int64_t type_measure(const struct type *type, uint8_t pointer_size)
{
	uint64_t count = 1, size;
	bool overflows = false;

	for (; type->kind == TYPE_ARRAY; type = type->target)
		overflows |= __builtin_mul_overflow(count, type->count, &count);
	if (type->kind == TYPE_STRUCT) {
		const struct layout *layout;
		int error = type_layout(type, pointer_size, &layout);

		if (error)
			return error;
		size = layout->size;
	} else {
		size = type_size(type, pointer_size);
	}
	if (overflows || __builtin_mul_overflow(count, size, &size) || size > TYPE_SIZE_MAX)
		return diag_error(EINVAL, "a type is larger than any process's memory");
	return (int64_t)size;
}
