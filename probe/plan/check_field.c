// Checks the values that go into a record. A whole struct or array becomes a list of its parts.
#include "dwarf/location.h"
#include "plan/checker.h"
#include "query/members.h"
#include "query/text_class.h"
#include "record/schema.h"

#include <string.h>

// Of an array that lies within something else, so that it leaves room for what follows.
enum { INNER_ELEMENTS_MAX = 32 };
// Of a struct that is shown only because an argument points to it.
enum { UNASKED_PARTS_MAX = 32 };

struct expansion {
	struct checker *checker;
	size_t parts_left;
	int depth;
	bool is_in_union;
};

const struct typed_node **typed_add_part(struct checker *checker, const struct typed_node **end,
					 const char *name, const struct typed_node *value)
{
	struct typed_node *part = (struct typed_node *)typed_add(
		checker, value->source,
		(struct typed_node){
			.kind = TYPED_PART, .type = value->type, .left = value, .text = name });

	*end = part;
	return &part->right;
}

static const struct typed_node *as_address(struct checker *checker,
					   const struct typed_node *pointer)
{
	return typed_add(checker, pointer->source,
			 (struct typed_node){
				 .kind = TYPED_CAST, .type = &type_void_pointer, .left = pointer });
}

// Where nobody has asked for it by name, a reference to a struct is shown as a pointer would be.
static const struct typed_node *follow_briefly(struct checker *checker,
					       const struct typed_node *typed)
{
	struct text_class text;

	if (!typed || !typed->type->is_reference)
		return typed;
	if (typed->type->target->kind == TYPE_STRUCT
		    ? text_class_of(typed->type->target, checker->site->pointer_size, &text)
		    : typed->type->target->kind != TYPE_ARRAY)
		return as_referred(checker, typed);
	return as_address(checker, typed);
}

static const struct typed_node *as_shown(struct expansion *expansion,
					 const struct typed_node *typed);

// Returns whether there is room for another part.
static bool take_room(struct expansion *expansion, struct typed_node *whole)
{
	whole->is_cut = !expansion->parts_left;
	expansion->parts_left -= !whole->is_cut;
	return !whole->is_cut;
}

static const char *name_of(struct checker *checker, const member_list *members,
			   const struct found_member *found)
{
	if (!found->base_name || members_find(members, found->member.name) == found)
		return found->member.name;
	return *vec_push(&checker->result->memory,
			 xasprintf("%s::%s", found->base_name, found->member.name));
}

// A pointer in a union is not followed, as its bits may well mean something else.
static const struct typed_node *shown_part(struct expansion *expansion,
					   const struct typed_node *object,
					   const struct member *member)
{
	const struct typed_node *part = object_part(expansion->checker, object, member);

	if (part && expansion->is_in_union && part->type->kind == TYPE_POINTER)
		part = as_address(expansion->checker, part);
	return as_shown(expansion, follow_briefly(expansion->checker, part));
}

static int add_members(struct expansion *expansion, const struct typed_node *object,
		       struct typed_node *whole)
{
	struct checker *checker = expansion->checker;
	const struct typed_node **end = &whole->right, *part;
	bool was_in_union = expansion->is_in_union;
	member_list members = { 0 };
	int error = members_of(object->type, checker->site->pointer_size, &members);

	for (size_t i = 0; !error && i < members.count && take_room(expansion, whole); i++) {
		const struct found_member *found = &members.items[i];

		expansion->is_in_union = was_in_union || found->is_in_union;
		if ((part = shown_part(expansion, object_around(checker, object, found),
				       &found->member)))
			end = typed_add_part(checker, end, name_of(checker, &members, found), part);
		error = part ? 0 : -EUSAGE;
	}
	expansion->is_in_union = was_in_union;
	vec_free(&members);
	return error;
}

static int add_elements(struct expansion *expansion, const struct typed_node *array,
			struct typed_node *whole)
{
	struct checker *checker = expansion->checker;
	const struct typed_node **end = &whole->right, *part;
	int64_t stride = type_measure(array->type->target, checker->site->pointer_size);
	size_t count = expansion->depth > 1 ? MIN(array->type->count, INNER_ELEMENTS_MAX)
					    : array->type->count;

	if (stride < 0)
		return (int)stride;
	for (size_t i = 0; i < count && take_room(expansion, whole); i++) {
		part = shown_part(expansion, array,
				  &(struct member){ .type = array->type->target,
						    .bit_offset = 8 * stride * i });
		if (!part)
			return -EUSAGE;
		end = typed_add_part(checker, end, NULL, part);
	}
	whole->is_cut |= count < array->type->count || !count;
	return 0;
}

static const struct typed_node *expand(struct expansion *expansion, const struct typed_node *object)
{
	struct checker *checker = expansion->checker;
	struct typed_node whole = { .kind = TYPED_WHOLE, .type = object->type };
	int error;

	// The address is computed only once.
	if (!expansion->depth && !object->left && location_is_in_memory(object->location))
		object = object_at(checker, object->source,
				   typed_add(checker, object->source,
					     (struct typed_node){ .kind = TYPED_ADDRESS,
								  .type = &type_void_pointer,
								  .left = object }),
				   object->type);
	if (!expansion->depth && object->left) {
		struct typed_node based = *object;

		whole.left = object->left;
		based.left = typed_add(
			checker, object->source,
			(struct typed_node){ .kind = TYPED_BASE, .type = &type_void_pointer });
		object = typed_add(checker, object->source, based);
	}
	expansion->depth++;
	error = (object->type->kind == TYPE_ARRAY ? add_elements : add_members)(expansion, object,
										&whole);
	expansion->depth--;
	if (error == -ENOENT && !expansion->depth && object->source)
		return refuse(
			object->source,
			"the debug data does not define this struct; declare it in a file for --sig, and cast to it");
	if (checker_note_error(checker, error))
		return error == -ENOENT ? typed_unknown(checker, object->source) : NULL;
	return typed_add(checker, object->source, whole);
}

static const struct typed_node *as_shown(struct expansion *expansion,
					 const struct typed_node *typed)
{
	struct checker *checker = expansion->checker;

	// A record does not carry the probe's name or the span's, so no limit applies to those.
	if (!(typed = as_value(checker, typed)) || typed->kind == TYPED_PROBE ||
	    typed->kind == TYPED_SPAN_NAME || typed_has_parts(typed))
		return typed;
	if (typed->type->kind == TYPE_ARRAY && !typed->type->count && !expansion->depth)
		return as_scalar(checker, typed);
	if (typed->type->kind == TYPE_STRUCT || typed->type->kind == TYPE_ARRAY)
		return expand(expansion, typed);
	if (typed->type->kind == TYPE_OPAQUE || typed->type->kind == TYPE_VOID)
		return typed_unknown(checker, typed->source);
	return type_is_text(typed->type) || type_is_c_string(typed->type)
		       ? as_text(checker, typed, checker->string_max)
		       : typed;
}

static const struct typed_node *as_field(struct checker *checker, const struct typed_node *typed)
{
	return as_shown(&(struct expansion){ .checker = checker, .parts_left = FIELD_PARTS_MAX },
			typed);
}

// In debug data, a `char *` may as well be a buffer whose pages nobody has touched. So whether it
// is text is still left to the guess, which brings none of those in.
static const struct typed_node *with_shown_type(struct checker *checker,
						const struct typed_node *typed)
{
	const struct typed_node *refined = with_debug_type(checker, typed);

	// Its value can be shown without waiting for a download.
	if (typed && !refined && checker->debug_data_error == -EINPROGRESS) {
		checker->debug_data_error = 0;
		return typed;
	}
	return typed && refined && typed->type == &type_undeclared &&
			       type_is_c_string(refined->type) &&
			       type_is_one_byte(refined->type->target)
		       ? typed
		       : refined;
}

const struct typed_node *check_field(struct checker *checker, const struct node *node,
				     bool is_shown)
{
	const struct typed_node *typed = check_object(checker, node);

	return as_field(checker, is_shown ? with_shown_type(checker, typed) : typed);
}

// What a pointer of a signature points to, if the signature's files or the built-in types define
// it.
static const struct type *declared_target(struct checker *checker, size_t index)
{
	const struct site *site = checker->site;
	const struct argument *argument = &site->arguments[index];
	const struct type *target = argument->type->target;
	struct diag_message ignored;

	// A recording keeps the address, and a variable's type is from debug data.
	if (argument->type->kind != TYPE_POINTER || argument->location || site->replayed ||
	    checker->place->question->is_recorded)
		return NULL;
	if (type_is_only_named(target))
		target = find_declared_type(checker, composite_of(target)->name);
	return target && target->kind == TYPE_STRUCT &&
			       diag_captured(&ignored, type_measure(target, site->pointer_size)) > 0
		       ? target
		       : NULL;
}

static bool is_socket_address(const struct type *type)
{
	static const char *const names[] = { "sockaddr", "sockaddr_in", "sockaddr_in6",
					     "sockaddr_un", "sockaddr_storage" };

	for (size_t i = 0; composite_of(type)->name && i < LENGTH(names); i++)
		if (!strcmp(composite_of(type)->name, names[i]))
			return true;
	return false;
}

// Who has declared a struct wants to see it, and not its address.
const struct typed_node *check_argument_field(struct checker *checker, size_t index)
{
	const struct typed_node *argument = check_argument(checker, NULL, index);
	const struct type *target = declared_target(checker, index);

	if (!target)
		return as_field(checker,
				follow_briefly(checker, with_shown_type(checker, argument)));
	if (is_socket_address(target))
		return typed_sockaddr(checker, NULL, argument, NULL);
	return as_shown(&(struct expansion){ .checker = checker, .parts_left = UNASKED_PARTS_MAX },
			object_at(checker, NULL, argument, target));
}
