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
	VEC(const struct layout *) virtual_bases; // an object has each only once
};

static bool is_new_virtual_base(struct collector *collector, const struct layout *layout)
{
	collector->visits += collector->virtual_bases.count;
	vec_each(known, &collector->virtual_bases)
		if (*known == layout)
			return false;
	vec_push(&collector->virtual_bases, layout);
	return true;
}

static int collect(struct collector *collector, struct found_member outer, int depth)
{
	const struct layout *layout;
	int error = type_layout(outer.member.type, collector->pointer_size, &layout);

	// Debug data may lack the definition of a base class from a library.
	if (error)
		return error == -ENOENT && depth ? 0 : error;
	if (outer.member.vtable_entry && !is_new_virtual_base(collector, layout))
		return 0;
	if (depth == TYPE_DEPTH_MAX || (collector->visits += layout->members.count) > VISITS_MAX)
		return diag_error(
			E2BIG, "a struct has more than %d members, or is nested more than %d deep",
			VISITS_MAX, TYPE_DEPTH_MAX);
	vec_each(member, &layout->members) {
		struct found_member found = outer;

		found.member = *member;
		found.is_in_union |= composite_of(outer.member.type)->is_union;
		if (!member->vtable_entry)
			found.member.bit_offset += outer.member.bit_offset;
		else if (found.virtual_depth < VIRTUAL_DEPTH_MAX)
			found.virtual_steps[found.virtual_depth++] =
				(struct virtual_step){ outer.member.bit_offset / 8,
						       member->vtable_entry };
		else
			return diag_error(E2BIG, "a class has virtual bases more than %d deep",
					  VIRTUAL_DEPTH_MAX);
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
	struct collector collector = { .members = members, .pointer_size = pointer_size };
	int error = collect(&collector, (struct found_member){ .member.type = type }, 0);

	vec_free(&collector.virtual_bases);
	return error;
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

bool member_descend(struct member *whole, uint8_t pointer_size, const char *name)
{
	const struct found_member *found = NULL;
	member_list members = { 0 };
	struct diag_message why;

	if (whole->type->kind == TYPE_STRUCT &&
	    !diag_captured(&why, members_of(whole->type, pointer_size, &members)))
		found = name ? members_find(&members, name) : NULL;
	for (size_t i = 0; !name && !found && i < members.count; i++)
		if (members.items[i].member.type->kind == TYPE_POINTER ||
		    members.items[i].member.type->kind == TYPE_STRUCT)
			found = &members.items[i];
	found = found && found->virtual_depth ? NULL : found;
	if (found)
		*whole = (struct member){ .type = found->member.type,
					  .bit_offset =
						  whole->bit_offset + found->member.bit_offset };
	vec_free(&members);
	return found;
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
