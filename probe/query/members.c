#include "query/members.h"

#include "common/sink.h"
#include "query/expression.h"
#include "query/pattern.h"

// Wrong debug data could make a few classes that inherit from each other expand without end.
enum { VISITS_MAX = 1 << 16, NEAR_MAX = 8 };

struct collector {
	member_list *members;
	uint8_t pointer_size;
	size_t visits;
};

static int collect(struct collector *collector, struct found_member outer, int depth)
{
	const struct layout *layout;
	int error = type_layout(outer.member.type, collector->pointer_size, &layout);

	// Debug data may lack the definition of a base class from a library.
	if (error)
		return error == -ENOENT && depth ? 0 : error;
	if (depth == TYPE_DEPTH_MAX || (collector->visits += layout->members.count) > VISITS_MAX)
		return diag_error(
			E2BIG, "a struct has more than %d members, or is nested more than %d deep",
			VISITS_MAX, TYPE_DEPTH_MAX);
	vec_each(member, &layout->members) {
		struct found_member found = { *member, outer.base_name,
					      outer.is_in_union ||
						      composite_of(outer.member.type)->is_union };

		found.member.bit_offset += outer.member.bit_offset;
		if (member->name) {
			vec_push(collector->members, found);
		} else if (member->type->kind == TYPE_STRUCT) {
			if (member->is_base)
				found.base_name = composite_of(member->type)->name ?: "base";
			if ((error = collect(collector, found, depth + 1)))
				return error;
		}
	}
	return 0;
}

int members_of(const struct type *type, uint8_t pointer_size, member_list *members)
{
	return collect(&(struct collector){ members, pointer_size, 0 },
		       (struct found_member){ .member.type = type }, 0);
}

static bool is_called(const struct found_member *found, const char *name)
{
	const char *colon = strrchr(name, ':');
	size_t length, base_length;

	if (!colon || colon - name < 2)
		return !strcmp(found->member.name, name);
	length = colon - 1 - name;
	if (!found->base_name)
		return false;
	base_length = strlen(found->base_name);
	return !strcmp(found->member.name, colon + 1) && base_length >= length &&
	       !memcmp(found->base_name + base_length - length, name, length) &&
	       (base_length == length || found->base_name[base_length - length - 1] == ':');
}

// A class's bases come before its own members, so the last of a name hides the others.
const struct found_member *members_find(const member_list *members, const char *name)
{
	for (size_t i = members->count; i-- > 0;)
		if (is_called(&members->items[i], name))
			return &members->items[i];
	return NULL;
}

struct candidate {
	size_t distance, order;
	const char *name;
};

static int by_distance(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return COMPARE(a->distance, b->distance) ?: COMPARE(a->order, b->order);
}

char *members_near(const member_list *members, const char *name)
{
	const struct pattern typed = { .name = (char *)name };
	struct candidate *candidates = xcalloc(members->count + 1, sizeof *candidates);
	size_t shown = MIN(members->count, NEAR_MAX);
	struct sink text;
	char *names;

	for (size_t i = 0; i < members->count; i++)
		candidates[i] =
			(struct candidate){ pattern_distance(&typed, members->items[i].member.name),
					    i, members->items[i].member.name };
	qsort(candidates, members->count, sizeof *candidates, by_distance);
	sink_open_memory(&text);
	for (size_t i = 0; i < shown; i++)
		sink_printf(&text, "%s%.40s", list_separator(i, members->count),
			    candidates[i].name);
	if (shown < members->count)
		sink_printf(&text, " and %zu more", members->count - shown);
	names = xstrdup(sink_string(&text));
	sink_close(&text);
	free(candidates);
	return names;
}
