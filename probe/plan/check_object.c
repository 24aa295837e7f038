// Checks what finds an object in memory or in a variable, and what reads one.
#include "dwarf/location.h"
#include "plan/checker.h"
#include "query/type_name.h"

#include <stdio.h>

const struct typed_node *object_at(struct checker *checker, const struct node *source,
				   const struct typed_node *address, const struct type *type)
{
	if (!(type = check_type(checker, source, type)))
		return NULL;
	return typed_add(
		checker, source,
		(struct typed_node){ .kind = TYPED_OBJECT, .type = type, .left = address });
}

static const struct typed_node *part_for(struct checker *checker, const struct node *source,
					 const struct typed_node *object,
					 const struct member *member)
{
	struct typed_node part = *object;

	part.bit_offset += member->bit_offset;
	part.bit_size = member->bit_size;
	if (!(part.type = check_type(checker, source, member->type)))
		return NULL;
	return typed_add(checker, source, part);
}

const struct typed_node *object_part(struct checker *checker, const struct typed_node *object,
				     const struct member *member)
{
	return part_for(checker, object->source, object, member);
}

const struct typed_node *address_of(struct checker *checker, const struct node *source,
				    const struct typed_node *object, const struct type *target)
{
	return typed_add(
		checker, source,
		(struct typed_node){ .kind = TYPED_ADDRESS,
				     .type = type_pointer_to(&checker->result->types, target),
				     .left = object });
}

const struct typed_node *as_referred(struct checker *checker, const struct typed_node *typed)
{
	return typed && typed->type->is_reference
		       ? object_at(checker, typed->source, typed, typed->type->target)
		       : typed;
}

static const struct typed_node *refuse_type(const struct checker *checker,
					    const struct node *source, const char *before,
					    const struct type *type, const char *after)
{
	char *name = type_spell(type, checker->site->pointer_size);

	expression_describe(source, "%s%.200s%s", before, name, after);
	free(name);
	return NULL;
}

// Says what a failure of type_layout leaves unsaid.
static const struct typed_node *refuse_undefined(struct checker *checker, const struct node *source,
						 const struct type *type, int64_t error)
{
	return checker_note_error(checker, (int)MIN(error, 0)) == -ENOENT
		       ? refuse_type(checker, source, "the debug data does not define ", type,
				     "; declare it in a file for --sig, and cast to it")
		       : NULL;
}

const struct typed_node *as_scalar(struct checker *checker, const struct typed_node *typed)
{
	if (!typed)
		return NULL;
	if (typed_has_parts(typed))
		return refuse(typed->source,
			      "this can only be shown; use the value that it is made of");
	if (typed->type->kind != TYPE_ARRAY && !(typed = as_value(checker, typed)))
		return NULL;
	if (typed->type->kind == TYPE_ARRAY)
		return address_of(checker, typed->source, typed, typed->type->target);
	if (type_is_text(typed->type))
		return refuse(
			typed->source,
			"a number is needed here, and this is a string; compare strings with == or ~");
	if (typed->type->kind == TYPE_STRUCT)
		return refuse_type(checker, typed->source, "this is a whole ", typed->type,
				   "; name one of its members");
	if (typed->type->kind == TYPE_OPAQUE)
		return refuse(typed->source,
			      "a value of this type cannot be read; buf(&x, n) shows its bytes");
	return typed;
}

int64_t check_stride(struct checker *checker, const struct node *source, const struct type *pointer)
{
	const struct type *target = check_type(checker, source, pointer->target);
	int64_t size = target ? type_measure(target, checker->site->pointer_size) : -EUSAGE;

	refuse_undefined(checker, source, target, size);
	return size;
}

static const struct typed_node *refuse_member(const struct checker *checker,
					      const struct node *node, const struct type *type,
					      const member_list *members)
{
	char *near = members_near(members, node->text);
	char *after =
		xasprintf(" has no member '%.64s'%s%s", node->text, *near ? "; it has " : "", near);

	refuse_type(checker, node, "", type, after);
	free(after);
	free(near);
	return NULL;
}

// As in a debugger, the dot and the arrow each work for a struct and for a pointer to one.
static const struct typed_node *member_in(struct checker *checker, const struct node *node,
					  const struct typed_node *whole, bool may_look_inside)
{
	const struct found_member *found;
	const struct typed_node *part;
	struct holder_class holder;
	member_list members = { 0 };
	int error;

	if (!whole || whole->type->kind == TYPE_ABSENT)
		return whole;
	if (whole->type->kind == TYPE_ARRAY)
		whole = object_part(checker, whole,
				    &(struct member){ .type = whole->type->target });
	else if (whole->type->kind == TYPE_POINTER)
		whole = object_at(checker, node->left, whole, whole->type->target);
	if (!whole)
		return NULL;
	if (whole->type->kind == TYPE_VOID || whole->type->kind == TYPE_UNDECLARED)
		return refuse(
			node->left,
			"nothing says what this points to; cast it, as in ((struct item *)arg0)->%.64s, or declare it with --sig",
			node->text);
	if (whole->kind != TYPED_OBJECT || whole->type->kind != TYPE_STRUCT)
		return refuse(node->left,
			      "this is no struct, and points to none, so it has no member '%.64s'",
			      node->text);
	if ((error = members_of(whole->type, checker->site->pointer_size, &members)))
		part = refuse_undefined(checker, node->left, whole->type, error);
	else if ((found = members_find(&members, node->text)))
		part = part_for(checker, node, object_around(checker, whole, found),
				&found->member);
	else if (may_look_inside && is_holder(checker, whole, &holder) && !holder.end.type)
		part = member_in(checker, node, object_part(checker, whole, &holder.content),
				 false);
	else
		part = refuse_member(checker, node, whole->type, &members);
	vec_free(&members);
	return part;
}

const struct typed_node *check_member(struct checker *checker, const struct node *node)
{
	return member_in(checker, node, with_debug_type(checker, check_object(checker, node->left)),
			 true);
}

// A tracepoint's array of numbers is an argument for each, called "name[0]" and so on.
static int find_element(const struct site *site, const struct node *node)
{
	char name[128];

	if (node->kind != NODE_INDEX || node->left->kind != NODE_NAME ||
	    node->right->kind != NODE_NUMBER)
		return -ENOENT;
	snprintf(name, sizeof name, "%s[%llu]", node->left->text,
		 (unsigned long long)node->right->number);
	return site_find_argument(site, name);
}

// An array in registers has no address, but each of its elements has a place.
static const struct typed_node *constant_element(struct checker *checker, const struct node *node,
						 const struct typed_node *array, uint64_t index)
{
	int64_t stride = check_stride(checker, node, array->type);

	if (stride < 0)
		return NULL;
	if (array->type->count > 1 && index >= array->type->count)
		return refuse(node, "this array has %u elements", array->type->count);
	return part_for(
		checker, node, array,
		&(struct member){ .type = array->type->target, .bit_offset = 8 * stride * index });
}

// *pointer and pointer[index].
const struct typed_node *check_load(struct checker *checker, const struct node *node)
{
	int element = find_element(checker->site, node);
	const struct typed_node *address, *index = NULL, *vector = NULL;
	const struct type *target;
	struct holder_class holder;
	int64_t stride;

	if (element >= 0)
		return check_argument(checker, node, element);
	if (!(address = with_debug_type(checker, check_object(checker, node->left))) ||
	    (node->right && !(index = check_number(checker, node->right))))
		return NULL;
	if (is_holder(checker, address, &holder)) {
		vector = holder.end.type ? address : NULL;
		if (!(address = object_part(checker, address, &holder.content)))
			return NULL;
	}
	if (address->type->kind == TYPE_ARRAY &&
	    (!index || (index->kind == TYPED_CONSTANT && index->number <= INT32_MAX)))
		return constant_element(checker, node, address, index ? index->number : 0);
	if (!(address = as_number(checker, address)) || address->type->kind == TYPE_ABSENT)
		return address;
	if (address->type->kind != TYPE_POINTER || address->type->target->kind == TYPE_VOID)
		return refuse(node, "say what type to read, as in *(u32 *)(arg0 + 8)");
	target = address->type->target;
	if (index) {
		if ((stride = check_stride(checker, node, address->type)) < 0)
			return NULL;
		address = typed_add(checker, node,
				    (struct typed_node){ .kind = TYPED_OFFSET,
							 .op = OP_SUM,
							 .type = address->type,
							 .left = address,
							 .right = index,
							 .number = stride });
	}
	return object_at(checker, node,
			 vector ? within_vector(checker, address, vector, &holder) : address,
			 target);
}

const struct typed_node *check_address(struct checker *checker, const struct node *node)
{
	const struct typed_node *object = check_object(checker, node->left);

	if (!object || object->type->kind == TYPE_ABSENT)
		return object;
	if (object->kind == TYPED_ARGUMENT && checker->site->arguments[object->index].location)
		object = typed_add(
			checker, node,
			(struct typed_node){
				.kind = TYPED_OBJECT,
				.type = object->type,
				.location = checker->site->arguments[object->index].location });
	if (object->kind != TYPED_OBJECT || object->bit_size)
		return refuse(node, "only a variable, a member or an element has an address");
	return address_of(checker, node, object,
			  object->type->kind == TYPE_UNDECLARED ? &type_void : object->type);
}
