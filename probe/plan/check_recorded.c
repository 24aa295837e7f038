#include "plan/check_recorded.h"

#include "bpf/control.h"
#include "query/same_expression.h"
#include "source/recorded_source.h"

static size_t own_count(const struct site *site)
{
	return site->argument_count - site->printed_count;
}

// The recording may have been made with other names for the arguments than this question has.
static int find_as_recorded(const struct site *site, const char *name)
{
	for (size_t i = 0; i < own_count(site); i++)
		if (!strcmp(site->replayed->values[i]->name ?: "", name))
			return (int)i;
	return strncmp(name, "arg", 3) ? -ENOENT : site_find_argument(site, name);
}

static bool name_same_argument(const void *site, const char *asked, const char *recorded)
{
	int index = site_find_argument(site, asked);

	return index >= 0 && index == find_as_recorded(site, recorded);
}

// A tracepoint's array of numbers is an argument for each, called "name[0]" and so on.
static bool is_element(const struct site *site, const struct node *node)
{
	char *name;
	bool is_argument;

	if (node->kind != NODE_INDEX || node->left->kind != NODE_NAME ||
	    node->right->kind != NODE_NUMBER)
		return false;
	name = xasprintf("%s[%llu]", node->left->text, (unsigned long long)node->right->number);
	is_argument = site_find_argument(site, name) >= 0;
	free(name);
	return is_argument;
}

// Whether the node needs nothing but its operands, and the texts that those point to.
static bool only_computes(const struct site *site, const struct node *node)
{
	switch (node->kind) {
	case NODE_CALL:
		// Another kind of CPU numbers its system calls differently.
		return node->function == FUNCTION_SYSCALL
			       ? !site->replayed->is_foreign
			       : node->function != FUNCTION_SYM &&
					 node->function != FUNCTION_SOCKADDR;
	case NODE_NUMBER:
	case NODE_STRING:
	case NODE_NAME:
	case NODE_CAST:
	case NODE_NEGATE:
	case NODE_COMPLEMENT:
	case NODE_NOT:
	case NODE_GLOB:
	case NODE_BINARY:
	case NODE_CONDITIONAL:
	case NODE_CHOICES:
		return true;
	default:
		return false;
	}
}

// Such a part is computed anew, as the question may give the arguments other types.
static bool is_arithmetic_on_arguments(const struct site *site, const struct node *node)
{
	if (!node || node->kind == NODE_NAME)
		return !node || site_find_argument(site, node->text) >= 0;
	return only_computes(site, node) && node->kind != NODE_CALL && node->kind != NODE_GLOB &&
	       is_arithmetic_on_arguments(site, node->left) &&
	       is_arithmetic_on_arguments(site, node->right);
}

// A bit for the enum name_owner of each name.
static unsigned owners_in(const struct node *node)
{
	if (!node || node->kind == NODE_NAME)
		return node ? 1U << node->owner : 0;
	return owners_in(node->left) | owners_in(node->right);
}

static int find_printed(const struct site *site, const struct node *node)
{
	unsigned owners = owners_in(node);

	if ((owners & (owners - 1)) || is_arithmetic_on_arguments(site, node))
		return -ENOENT;
	for (size_t i = own_count(site); i < site->argument_count; i++)
		if (nodes_are_same(node, site->replayed->expressions[i - own_count(site)].root,
				   name_same_argument, site))
			return (int)i;
	return -ENOENT;
}

// A part of a recorded struct or array, and the index of its first leaf's word.
struct found_part {
	const struct recorded_part *part; // or NULL
	size_t index;
};

static struct found_part whole_of(const struct site *site, int argument)
{
	const struct recorded_value *value = argument < 0 ? NULL : site->replayed->values[argument];

	if (!value)
		return (struct found_part){ 0 };
	return (struct found_part){
		value->whole, recorded_leaf_index(value - site->replayed->recorded->values.items, 0)
	};
}

static bool selects(const struct node *node, const struct recorded_part *whole, size_t index)
{
	if (node->kind == NODE_MEMBER)
		return !whole->is_array && !strcmp(whole->parts.items[index].name, node->text);
	return whole->is_array && node->right->kind == NODE_NUMBER && node->right->number == index;
}

// With --print '*p', p->member is there too.
static struct found_part find_part(const struct site *site, const struct node *node)
{
	struct found_part found = whole_of(
		site, node->kind == NODE_NAME ? site_find_argument(site, node->text) : -ENOENT);

	if (found.part || (found = whole_of(site, find_printed(site, node))).part ||
	    (node->kind != NODE_MEMBER && node->kind != NODE_INDEX))
		return found;
	if (!(found = find_part(site, node->left)).part && node->kind == NODE_MEMBER)
		found = whole_of(site, find_printed(site, &(struct node){ .kind = NODE_DEREFERENCE,
									  .left = node->left }));
	for (size_t i = 0; found.part && i < found.part->parts.count; i++) {
		if (selects(node, found.part, i))
			return (struct found_part){ &found.part->parts.items[i], found.index };
		found.index += 2 * part_leaf_count(&found.part->parts.items[i]);
	}
	return (struct found_part){ 0 };
}

static const struct typed_node *typed_part(struct checker *checker, const struct node *source,
					   struct found_part found)
{
	static const struct type whole_types[] = { { .kind = TYPE_STRUCT },
						   { .kind = TYPE_ARRAY } };
	const struct recorded_part *part = found.part;
	struct typed_node typed = { .kind = TYPED_RECORDED,
				    .type = part->type,
				    .index = found.index };
	const struct typed_node **end = &typed.right;

	if (part->type && part->type->kind == TYPE_DYNAMIC_ARRAY)
		typed.type =
			part->type->target->kind == TYPE_CHARACTER ? &type_string : &type_bytes;
	if (!part->type)
		typed = (struct typed_node){ .kind = TYPED_WHOLE,
					     .type = &whole_types[part->is_array],
					     .is_cut = part->is_cut };
	vec_each(inner, &part->parts) {
		end = typed_add_part(
			checker, end, inner->name,
			typed_part(checker, source, (struct found_part){ inner, found.index }));
		found.index += 2 * part_leaf_count(inner);
	}
	return typed_add(checker, source, typed);
}

const struct typed_node *check_recorded_argument(struct checker *checker,
						 struct typed_node argument)
{
	struct found_part whole = whole_of(checker->site, (int)argument.index);

	argument.is_formatted = checker->site->replayed->values[argument.index]->is_formatted;
	return whole.part ? typed_part(checker, argument.source, whole)
			  : typed_add(checker, argument.source, argument);
}

// The first name that the site does not have, once it is checked; or NULL.
static const struct typed_node *find_absent(struct checker *checker, const struct node *node)
{
	const struct typed_node *typed;

	if (!node || is_element(checker->site, node))
		return NULL;
	if (node->kind != NODE_NAME)
		return find_absent(checker, node->left) ?: find_absent(checker, node->right);
	typed = check_node(checker, node);
	return typed && typed->type->kind == TYPE_ABSENT ? typed : NULL;
}

// Frees the text.
static int refuse_unrecorded(const struct site *site, const struct node *node, char *text)
{
	char *reason = xasprintf(
		"this needs memory that was not recorded at %.80s:%.120s; record it with --print '%.200s'",
		site->provider, site->name, text);

	if (node)
		expression_describe(node, "%s", reason);
	else
		diag_note("%s", reason);
	free(reason);
	free(text);
	return -EUSAGE;
}

static bool is_unrecorded(const struct site *site, const struct node *node)
{
	return !only_computes(site, node) && !is_element(site, node) &&
	       find_printed(site, node) < 0 && !find_part(site, node).part;
}

bool check_recorded_node(struct checker *checker, const struct node *node,
			 const struct typed_node **result)
{
	const struct site *site = checker->site;
	int index = checker->place->stage == STAGE_SPAN ? -ENOENT : find_printed(site, node);
	// The string at a pointer that must itself be read is best recorded at once.
	bool reads_text = node->kind == NODE_CALL &&
			  (node->function == FUNCTION_STR || node->function == FUNCTION_BUF);
	struct found_part found = find_part(site, node);

	if (index >= 0) {
		*result = check_argument(checker, node, index);
		return true;
	}
	if (found.part) {
		*result = typed_part(checker, node, found);
		return true;
	}
	if (!is_unrecorded(site, node) && !(reads_text && is_unrecorded(site, node->left)))
		return false;
	if (!(*result = find_absent(checker, node)))
		refuse_unrecorded(site, node, node_spell(node));
	return true;
}

// Whether the string that the node points to was recorded, or is unknown in any case.
static bool has_string(const struct site *site, const struct typed_node *pointer)
{
	uint8_t unit_size = type_is_c_string(pointer->type) ? pointer->type->target->size : 1;
	const struct recorded_value *value;

	while (pointer->kind == TYPED_CAST &&
	       type_size(pointer->type, site->pointer_size) >= site->pointer_size)
		pointer = pointer->left;
	if (pointer->kind == TYPED_CONDITIONAL)
		return has_string(site, pointer->left) && has_string(site, pointer->right);
	if (pointer->kind != TYPED_ARGUMENT)
		return pointer->type->kind == TYPE_ABSENT;
	value = site->replayed->values[pointer->index];
	if (value->operand.kind == OPERAND_UNREADABLE ||
	    (value->operand.kind == OPERAND_VALUE &&
	     (uint64_t)value->operand.displacement < TEXT_PAGE))
		return true;
	return value->text == VALUE_STRING && !value->lacks_text &&
	       value_unit_size(value) == unit_size;
}

static bool has_counted_text(const struct site *site, size_t index)
{
	const struct type *type = site->arguments[index].type;
	const struct recorded_value *value = site->replayed->values[index];

	if (type->kind != TYPE_COUNTED_TEXT)
		return true;
	if (value_unit_size(value) != type->target->size)
		return false;
	return value->text == VALUE_COUNTED ? value->type->length_index == type->length_index
					    : value->text == VALUE_STRING && !value->lacks_text;
}

static char *spell(const struct site *site, const struct typed_node *node)
{
	return node->source ? node_spell(node->source) : site_argument_name(site, node->index);
}

// The recording does not have the type that such a pointer points to.
static bool steps_by_lost_type(const struct site *site, const struct typed_node *pointer)
{
	if (pointer->kind == TYPED_CAST && pointer->left->source == pointer->source)
		pointer = pointer->left;
	return pointer->type->kind == TYPE_POINTER &&
	       (pointer->kind == TYPED_RECORDED ||
		(pointer->kind == TYPED_ARGUMENT &&
		 site->replayed->values[pointer->index]->steps_by_type));
}

static int check_text(const struct site *site, const struct typed_node *node)
{
	char *pointer, *text;

	if ((node->kind == TYPED_OFFSET || node->kind == TYPED_DISTANCE) &&
	    (steps_by_lost_type(site, node->left) || steps_by_lost_type(site, node->right)))
		return expression_error(
			node->source,
			"the recording does not say what this pointer steps by; cast it, as in (char *)p + 8");
	// A declaration of this question may make a reference of an argument, or a text of a class.
	if (node->kind == TYPED_OBJECT || node->kind == TYPED_COUNTED)
		return refuse_unrecorded(site, node->source,
					 node->source ? node_spell(node->source)
						      : xstrdup("ARGUMENT"));
	if (node->kind == TYPED_PREFIX && !type_is_text(node->left->type) &&
	    (node->type->kind == TYPE_BYTES || !has_string(site, node->left)))
		return refuse_unrecorded(site, node->source, spell(site, node));
	if (node->kind == TYPED_ARGUMENT && !has_counted_text(site, node->index))
		pointer = spell(site, node);
	else if (node->kind == TYPED_C_STRING && !has_string(site, node->left))
		pointer = spell(site, node->left);
	else
		return 0;
	text = node->kind == TYPED_C_STRING
		       ? xasprintf("str(%s)", pointer)
		       : xasprintf("str(%s, arg%d)", pointer,
				   site->arguments[node->index].type->length_index);
	free(pointer);
	return refuse_unrecorded(site, node->source, text);
}

static int check_tree(const struct site *site, const struct typed_node *node)
{
	if (!node)
		return 0;
	return check_tree(site, node->left) ?: check_tree(site, node->right)
		       ?: check_tree(site, node->kind == TYPED_CONDITIONAL ? node->condition : NULL)
		       ?: check_text(site, node);
}

int check_recorded_texts(const struct site *site, const struct typed_stage *typed)
{
	const typed_list *lists[] = { &typed->filters, &typed->fields, &typed->values };
	int error = check_tree(site, typed->pair_key);

	for (size_t i = 0; i < LENGTH(lists); i++)
		vec_each(node, lists[i])
			error = error ?: check_tree(site, *node);
	vec_each(carried, &typed->carried)
		error = error ?: check_tree(site, carried->node);
	return error;
}
