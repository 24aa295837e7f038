#include "query/same_expression.h"

#include "common/sink.h"
#include "query/composite.h"
#include "query/token.h"

static bool types_are_same(const struct type *left, const struct type *right)
{
	if (!left || !right)
		return left == right;
	if (left->kind == TYPE_STRUCT && right->kind == TYPE_STRUCT)
		return !strcmp(composite_of(left)->name ?: "", composite_of(right)->name ?: "");
	return left->kind == right->kind && left->size == right->size &&
	       left->count == right->count && left->is_signed == right->is_signed &&
	       types_are_same(left->target, right->target);
}

static bool texts_are_same(const struct node *left, const struct node *right)
{
	if (!left->text || !right->text)
		return left->text == right->text;
	return left->length == right->length && !strcmp(left->text, right->text) &&
	       (left->kind != NODE_STRING || !memcmp(left->text, right->text, left->length));
}

bool nodes_are_same(const struct node *left, const struct node *right, name_comparer *same_name,
		    const void *context)
{
	if (!left || !right)
		return left == right;
	if (left->kind != right->kind)
		return false;
	if (left->kind == NODE_NAME)
		return !strcmp(left->text, right->text) ||
		       (same_name && same_name(context, left->text, right->text));
	return left->op == right->op && left->number == right->number &&
	       types_are_same(left->type, right->type) && texts_are_same(left, right) &&
	       nodes_are_same(left->left, right->left, same_name, context) &&
	       nodes_are_same(left->right, right->right, same_name, context);
}

// Widens the range to the places of the node's own tokens.
static void find_extent(const struct node *node, size_t *first, size_t *last)
{
	if (!node)
		return;
	*first = MIN(*first, node->position);
	*last = MAX(*last, node->position);
	find_extent(node->left, first, last);
	find_extent(node->right, first, last);
}

static struct token token_after(const struct token *token)
{
	return token_read(token->start + token->length);
}

static char *copy_without_owners(const char *start, const char *end)
{
	struct sink text;
	char *copy;

	sink_open_memory(&text);
	for (struct token token = token_read(start), before = { 0 };
	     token.start < end && token.length; before = token, token = token_after(&token)) {
		struct token next = token_after(&token);

		if ((token_is(&token, "end") || token_is(&token, "outer")) &&
		    token_is(&next, ".") &&
		    !(before.start && (token_is(&before, ".") || token_is(&before, "->")))) {
			sink_bytes(&text, start, token.start - start);
			start = next.start + next.length;
		}
	}
	sink_bytes(&text, start, end - MIN(start, end));
	copy = xstrdup(sink_string(&text));
	sink_close(&text);
	return copy;
}

static bool makes_node(const char *text, const struct node *node)
{
	struct expression parsed;
	struct diag_message ignored;
	bool is_same = !diag_captured(&ignored, expression_parse(&parsed, "", text)) &&
		       nodes_are_same(parsed.root, node, NULL, NULL);

	expression_free(&parsed);
	return is_same;
}

// A node knows where its tokens start, but not which brackets are its own. The parser can tell.
char *node_spell(const struct node *node)
{
	const char *source = node->source;
	size_t first = SIZE_MAX, last = 0;
	int depth = 0, lowest = 0;
	struct token token;

	find_extent(node, &first, &last);
	for (token = token_read(source + first); token.start < source + last && token.length;
	     token = token_after(&token)) {
		depth += token_is(&token, "(") - token_is(&token, ")");
		lowest = MIN(lowest, depth);
	}
	while (lowest < 0 && first)
		lowest += source[--first] == '(';
	for (int tries = 0; tries < 2 * EXPRESSION_DEPTH_MAX && token.length;
	     tries++, token = token_after(&token)) {
		char *text = copy_without_owners(source + first, token.start + token.length);

		if (makes_node(text, node))
			return text;
		free(text);
	}
	return xstrdup(source);
}
