#include "query/expression.h"

#include "bpf/step.h"
#include "query/signature.h"
#include "query/token.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct parser {
	const char *option, *source;
	struct token token;
	const char *previous_end;
	int depth;
};

static const struct binary_operator {
	const char *symbol;
	int precedence;
	enum node_kind kind;
	enum step_op op;
} binary_operators[] = {
	{ "||", 1, NODE_BINARY, OP_LOR },
	{ "&&", 2, NODE_BINARY, OP_LAND },
	{ "|", 3, NODE_BINARY, OP_OR },
	{ "^", 4, NODE_BINARY, OP_XOR },
	{ "&", 5, NODE_BINARY, OP_AND },
	{ "==", 6, NODE_BINARY, OP_EQUAL },
	{ "!=", 6, NODE_BINARY, OP_UNEQUAL },
	{ "~", 6, NODE_GLOB, OP_GLOB },
	{ "<", 7, NODE_BINARY, OP_LESS },
	{ "<=", 7, NODE_BINARY, OP_LESS_OR_EQUAL },
	{ ">", 7, NODE_BINARY, OP_GREATER },
	{ ">=", 7, NODE_BINARY, OP_GREATER_OR_EQUAL },
	{ "<<", 8, NODE_BINARY, OP_SHIFT_LEFT },
	{ ">>", 8, NODE_BINARY, OP_SHIFT_RIGHT },
	{ "+", 9, NODE_ADD, OP_SUM },
	{ "-", 9, NODE_BINARY, OP_SUBTRACT },
	{ "*", 10, NODE_BINARY, OP_MULTIPLY },
	{ "/", 10, NODE_BINARY, OP_DIVIDE },
	{ "%", 10, NODE_BINARY, OP_REMAINDER },
};

void expression_describe(const struct node *node, const char *format, ...)
{
	enum { CONTEXT = 60 };
	size_t skipped = node->position > CONTEXT ? node->position - CONTEXT : 0, column = 0;
	char reason[512], excerpt[2 * CONTEXT + 1];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(reason, sizeof reason, format, arguments);
	va_end(arguments);
	snprintf(excerpt, sizeof excerpt, "%s", node->source + skipped);
	for (size_t i = 0; excerpt[i]; i++) {
		if (strchr("\t\r\n", excerpt[i]))
			excerpt[i] = ' ';
		column += i < node->position - skipped && (excerpt[i] & 0xc0) != 0x80;
	}
	diag_note("%s: %s\n    %s\n    %*s^", node->option, reason, excerpt, (int)column, "");
}

static void free_node(struct node *node)
{
	if (!node)
		return;
	free_node(node->left);
	free_node(node->right);
	free(node->text);
	free(node);
}

static struct node here(const struct parser *parser, enum node_kind kind)
{
	return (struct node){ .kind = kind,
			      .option = parser->option,
			      .source = parser->source,
			      .position = parser->token.start - parser->source };
}

// Frees what was parsed so far, and returns NULL.
static struct node *refuse(struct parser *parser, struct node *so_far, const char *reason)
{
	struct node place = here(parser, NODE_NAME);

	if (token_is(&parser->token, "="))
		reason = "write == to compare";
	expression_describe(&place, "%s", parser->token.mistake ?: reason);
	free_node(so_far);
	return NULL;
}

static void advance(struct parser *parser)
{
	parser->previous_end = parser->token.start + parser->token.length;
	parser->token = token_read(parser->previous_end);
}

static bool accept(struct parser *parser, const char *text)
{
	if (!token_is(&parser->token, text))
		return false;
	advance(parser);
	return true;
}

// A node for the current token, which it passes.
static struct node *take_node(struct parser *parser, enum node_kind kind)
{
	struct node node = here(parser, kind);

	advance(parser);
	return xmemdup(&node, sizeof node);
}

// Gives the node a child; or, if that failed to parse, frees the node.
static struct node *adopt(struct node *node, struct node **place, struct node *child)
{
	*place = child;
	if (child)
		return node;
	free_node(node);
	return NULL;
}

static struct node *expect(struct parser *parser, struct node *node, const char *text,
			   const char *reason)
{
	return !node || accept(parser, text) ? node : refuse(parser, node, reason);
}

static struct node *parse_binary(struct parser *parser, int least_precedence);

static struct node *parse_call(struct parser *parser, struct node *node)
{
	bool is_buf = strcmp(node->text, "buf") == 0;

	if (!is_buf && strcmp(node->text, "str") != 0) {
		expression_describe(node, "no function '%.64s'; there are str() and buf()",
				    node->text);
		free_node(node);
		return NULL;
	}
	node->kind = is_buf ? NODE_BUF : NODE_STR;
	node = adopt(node, &node->left, parse_binary(parser, 0));
	if (node && accept(parser, ","))
		node = adopt(node, &node->right, parse_binary(parser, 0));
	else if (node && is_buf)
		return refuse(parser, node, "buf() takes a pointer and a length");
	return expect(parser, node, ")", "expected ')'");
}

static struct node *parse_primary(struct parser *parser)
{
	struct token token = parser->token;
	struct node *node;

	if (accept(parser, "("))
		return expect(parser, parse_binary(parser, 0), ")", "expected ')'");
	switch (token.kind) {
	case TOKEN_NUMBER:
		node = take_node(parser, NODE_NUMBER);
		node->number = token.number;
		node->type = token.type;
		return node;
	case TOKEN_STRING:
		node = take_node(parser, NODE_STRING);
		node->text = token_string(&token, &node->length);
		return node;
	case TOKEN_NAME:
		node = take_node(parser, NODE_NAME);
		node->text = xstrndup(token.start, token.length);
		return accept(parser, "(") ? parse_call(parser, node) : node;
	default:
		return refuse(parser, NULL, "expected a value");
	}
}

static struct node *parse_postfix(struct parser *parser)
{
	struct node *node = parse_primary(parser);

	while (node && token_is(&parser->token, "[")) {
		struct node *index = take_node(parser, NODE_INDEX);

		index->left = node;
		node = expect(parser, adopt(index, &index->right, parse_binary(parser, 0)), "]",
			      "expected ']'");
	}
	return node;
}

static bool is_character_type(const struct token *token)
{
	return token_is(token, "char") || token_is(token, "char16_t") ||
	       token_is(token, "char32_t") || token_is(token, "wchar_t");
}

// Passes "(TYPE)" if that comes next.
static bool accept_cast(struct parser *parser, struct type *type)
{
	struct parser ahead = *parser;
	const char *words;

	if (!accept(&ahead, "("))
		return false;
	accept(&ahead, "const");
	*type = (struct type){ .size = 1,
			       .is_char = is_character_type(&ahead.token),
			       .is_void = token_is(&ahead.token, "void"),
			       .is_bool = token_is(&ahead.token, "bool") ||
					  token_is(&ahead.token, "_Bool") };
	for (words = ahead.token.start; ahead.token.kind == TOKEN_NAME;)
		advance(&ahead);
	if (ahead.token.start == words ||
	    (!type->is_void && !signature_integer_type(words, ahead.previous_end - words,
						       &type->size, &type->is_signed)))
		return false;
	while (type->pointer_depth < EXPRESSION_DEPTH_MAX && accept(&ahead, "*"))
		type->pointer_depth++;
	if (!accept(&ahead, ")") || (type->is_void && !type->pointer_depth))
		return false;
	*parser = ahead;
	return true;
}

static struct node *parse_unary(struct parser *parser)
{
	static const char symbols[] = "*-~!";
	struct node start = here(parser, NODE_CAST), *node;
	const char *symbol;

	if (++parser->depth > EXPRESSION_DEPTH_MAX)
		return refuse(parser, NULL, "nested more than 64 deep; simplify it");
	symbol = parser->token.kind == TOKEN_SYMBOL && parser->token.length == 1
			 ? strchr(symbols, *parser->token.start)
			 : NULL;
	if (accept(parser, "+")) {
		node = parse_unary(parser);
	} else if (symbol || accept_cast(parser, &start.type)) {
		static const enum node_kind kinds[] = { NODE_DEREFERENCE, NODE_NEGATE,
							NODE_COMPLEMENT, NODE_NOT };

		node = symbol ? take_node(parser, kinds[symbol - symbols])
			      : xmemdup(&start, sizeof start);
		node = adopt(node, &node->left, parse_unary(parser));
	} else {
		node = parse_postfix(parser);
	}
	parser->depth--;
	return node;
}

static const struct binary_operator *find_operator(const struct token *token)
{
	for (size_t i = 0; i < LENGTH(binary_operators); i++)
		if (token_is(token, binary_operators[i].symbol))
			return &binary_operators[i];
	return NULL;
}

static struct node *parse_binary(struct parser *parser, int least_precedence)
{
	struct node *left = parse_unary(parser);
	const struct binary_operator *next;

	while (left && (next = find_operator(&parser->token)) &&
	       next->precedence >= least_precedence) {
		struct node *node = take_node(parser, next->kind);

		node->op = next->op;
		node->left = left;
		left = adopt(node, &node->right, parse_binary(parser, next->precedence + 1));
	}
	return left;
}

static int start_parser(struct parser *parser, const char *option, const char *text)
{
	*parser = (struct parser){ .option = option, .source = text, .token = token_read(text) };
	if (strlen(text) > EXPRESSION_LENGTH_MAX)
		return diag_error(EUSAGE, "%s: longer than %d bytes; shorten it", option,
				  EXPRESSION_LENGTH_MAX);
	return 0;
}

static int parse_item(struct parser *parser, struct expression *expression, bool is_in_list)
{
	struct token label = parser->token, after = token_read(label.start + label.length);
	bool has_label = is_in_list && label.kind == TOKEN_NAME && token_is(&after, "=");

	if (has_label) {
		advance(parser);
		advance(parser);
	}
	expression->root = parse_binary(parser, 0);
	if (expression->root && parser->token.kind != TOKEN_END &&
	    !(is_in_list && token_is(&parser->token, ",")))
		expression->root =
			refuse(parser, expression->root, "expected an operator or the end");
	if (!expression->root)
		return -1;
	expression->label =
		xstrndup(label.start,
			 has_label ? label.length : (size_t)(parser->previous_end - label.start));
	return 0;
}

int expression_parse(struct expression *expression, const char *option, const char *text)
{
	struct parser parser;

	*expression = (struct expression){ 0 };
	return start_parser(&parser, option, text) ?: parse_item(&parser, expression, false);
}

int expression_parse_list(expression_list *list, const char *option, const char *text)
{
	struct parser parser;

	if (start_parser(&parser, option, text))
		return -1;
	do {
		struct node start = here(&parser, NODE_NAME);
		struct expression item;

		if (parse_item(&parser, &item, true))
			return -1;
		vec_push(list, item);
		for (size_t i = 0; i + 1 < list->count; i++)
			if (strcmp(list->items[i].label, item.label) == 0)
				return expression_error(
					&start,
					"'%.64s' stands twice; label one with NAME=", item.label);
	} while (accept(&parser, ","));
	return 0;
}

void expression_free(struct expression *expression)
{
	free_node(expression->root);
	free(expression->label);
	*expression = (struct expression){ 0 };
}

const struct node *expression_missing_name(const struct node *node)
{
	if (!node || (node->kind == NODE_NAME && !node->was_found))
		return node;
	return expression_missing_name(node->left) ?: expression_missing_name(node->right);
}

size_t expression_compared_texts(const struct node *node)
{
	size_t left, right;

	if (!node)
		return 0;
	left = expression_compared_texts(node->left);
	right = expression_compared_texts(node->right);
	// The left text waits while the right one is computed.
	if (node->kind == NODE_GLOB || node->op == OP_EQUAL || node->op == OP_UNEQUAL)
		right = 1 + (right ?: 1);
	return MAX(left, right);
}
