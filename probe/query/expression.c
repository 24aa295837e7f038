#include "query/expression.h"

#include "common/sink.h"
#include "query/c_operator.h"
#include "query/cast.h"
#include "query/token.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define TOO_DEEP "nested more than 64 deep; simplify it"

struct parser {
	const char *option, *source;
	struct token token;
	const char *previous_end;
	int depth;
	type_pool *types; // of the expression that is being parsed
};

// Each has one or two arguments. plan/check_call.c has their types.
static const struct {
	const char *name;
	const char *if_second_is_missing; // the message; NULL if one argument will do
} functions[FUNCTION_COUNT] = {
	[FUNCTION_STR] = { "str", NULL },
	[FUNCTION_BUF] = { "buf", "buf() takes a pointer and a length" },
	[FUNCTION_SHAPE] = { "shape", NULL },
	[FUNCTION_HEX] = { "hex", NULL },
	[FUNCTION_ERRNO] = { "errno", NULL },
	[FUNCTION_SYSCALL] = { "syscall", NULL },
	[FUNCTION_SYM] = { "sym", NULL },
	[FUNCTION_SOCKADDR] = { "sockaddr", NULL },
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
	struct node at = here(parser, NODE_NAME);

	if (token_is(&parser->token, "="))
		reason = "write == to compare";
	expression_describe(&at, "%s", parser->token.mistake ?: reason);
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
static struct node *adopt(struct node *node, struct node **link, struct node *child)
{
	*link = child;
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

static struct node *parse_conditional(struct parser *parser);

static struct node *refuse_function(struct node *call)
{
	struct sink names;

	sink_open_memory(&names);
	for (size_t i = 0; i < FUNCTION_COUNT; i++)
		sink_printf(&names, "%s%s()", list_separator(i, FUNCTION_COUNT), functions[i].name);
	expression_describe(call, "no function '%.64s'; there are %s", call->text,
			    sink_string(&names));
	sink_close(&names);
	free_node(call);
	return NULL;
}

// Starts after the opening parenthesis. The node has the function's name.
static struct node *parse_call(struct parser *parser, struct node *node)
{
	enum function function = 0;

	while (function < FUNCTION_COUNT && strcmp(node->text, functions[function].name) != 0)
		function++;
	if (function == FUNCTION_COUNT)
		return refuse_function(node);
	node->kind = NODE_CALL;
	node->function = function;
	node = adopt(node, &node->left, parse_conditional(parser));
	if (node && accept(parser, ","))
		node = adopt(node, &node->right, parse_conditional(parser));
	else if (node && functions[function].if_second_is_missing)
		return refuse(parser, node, functions[function].if_second_is_missing);
	return expect(parser, node, ")", "expected ')'");
}

// Starts after the dot. The node has the word before it.
static struct node *parse_owned_name(struct parser *parser, struct node *node)
{
	node->owner = !strcmp(node->text, "end") ? OWNER_END : OWNER_OUTER;
	if (parser->token.kind != TOKEN_NAME)
		return refuse(parser, node, "expected an argument's name");
	free(node->text);
	node->text = xstrndup(parser->token.start, parser->token.length);
	advance(parser);
	return node;
}

static struct node *parse_primary(struct parser *parser)
{
	struct token token = parser->token;
	struct node *node;

	if (accept(parser, "("))
		return expect(parser, parse_conditional(parser), ")", "expected ')'");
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
		if ((token_is(&token, "end") || token_is(&token, "outer")) && accept(parser, "."))
			return parse_owned_name(parser, node);
		return accept(parser, "(") ? parse_call(parser, node) : node;
	default:
		return refuse(parser, NULL, "expected a value");
	}
}

static struct node *parse_index(struct parser *parser, struct node *array)
{
	struct node *index = take_node(parser, NODE_INDEX);

	index->left = array;
	return expect(parser, adopt(index, &index->right, parse_conditional(parser)), "]",
		      "expected ']'");
}

// Starts after the dot or the arrow.
static struct node *parse_member(struct parser *parser, struct node *whole)
{
	struct token name = parser->token;
	struct node *member;

	if (name.kind != TOKEN_NAME)
		return refuse(parser, whole, "expected a member's name");
	member = take_node(parser, NODE_MEMBER);
	member->left = whole;
	member->text = xstrndup(name.start, name.length);
	return member;
}

static struct node *parse_postfix(struct parser *parser)
{
	struct node *node = parse_primary(parser);

	for (int count = 0; node; count++) {
		if (count > EXPRESSION_DEPTH_MAX)
			return refuse(parser, node, TOO_DEEP);
		if (token_is(&parser->token, "["))
			node = parse_index(parser, node);
		else if (accept(parser, ".") || accept(parser, "->"))
			node = parse_member(parser, node);
		else
			break;
	}
	return node;
}

// Passes "(TYPE)" if that comes next, and returns the type; or else NULL.
static const struct type *accept_cast(struct parser *parser)
{
	const struct type *type = cast_read(&parser->token, parser->types);

	if (type)
		advance(parser);
	return type;
}

static struct node *parse_unary(struct parser *parser)
{
	static const char symbols[] = "*-~!&";
	struct node start = here(parser, NODE_CAST), *node;
	const char *symbol;

	if (++parser->depth > EXPRESSION_DEPTH_MAX)
		return refuse(parser, NULL, TOO_DEEP);
	symbol = parser->token.kind == TOKEN_SYMBOL && parser->token.length == 1
			 ? strchr(symbols, *parser->token.start)
			 : NULL;
	if (accept(parser, "+")) {
		node = parse_unary(parser);
	} else if (symbol || (start.type = accept_cast(parser))) {
		static const enum node_kind kinds[] = { NODE_DEREFERENCE, NODE_NEGATE,
							NODE_COMPLEMENT, NODE_NOT, NODE_ADDRESS };

		node = symbol ? take_node(parser, kinds[symbol - symbols])
			      : xmemdup(&start, sizeof start);
		node = adopt(node, &node->left, parse_unary(parser));
	} else {
		node = parse_postfix(parser);
	}
	parser->depth--;
	return node;
}

static struct node *parse_binary(struct parser *parser, int least_precedence)
{
	struct node *left = parse_unary(parser), *node;

	while (left) {
		// The one operator that C lacks binds as == does.
		bool is_glob = token_is(&parser->token, "~");
		const struct c_operator *next =
			is_glob ? c_binary_operator("==", 2)
				: c_binary_operator(parser->token.start, parser->token.length);

		if (!next || next->precedence < least_precedence)
			break;
		node = take_node(parser, is_glob ? NODE_GLOB : NODE_BINARY);
		node->op = next->op;
		node->left = left;
		left = adopt(node, &node->right, parse_binary(parser, next->precedence + 1));
	}
	return left;
}

static struct node *parse_conditional(struct parser *parser)
{
	struct node *condition = parse_binary(parser, 0), *node, *choices;

	if (!condition || !token_is(&parser->token, "?"))
		return condition;
	if (++parser->depth > EXPRESSION_DEPTH_MAX)
		return refuse(parser, condition, TOO_DEEP);
	node = take_node(parser, NODE_CONDITIONAL);
	node->left = condition;
	choices = node->right = xmemdup(node, sizeof *node);
	choices->kind = NODE_CHOICES;
	choices->right = NULL;
	node = expect(parser, adopt(node, &choices->left, parse_conditional(parser)), ":",
		      "expected ':'");
	if (node)
		node = adopt(node, &choices->right, parse_conditional(parser));
	parser->depth--;
	return node;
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
	*expression = (struct expression){ 0 };
	parser->types = &expression->types;
	expression->root = parse_conditional(parser);
	if (expression->root && parser->token.kind != TOKEN_END &&
	    !(is_in_list && token_is(&parser->token, ",")))
		expression->root =
			refuse(parser, expression->root, "expected an operator or the end");
	if (!expression->root) {
		expression_free(expression);
		return -EUSAGE;
	}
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
		return -EUSAGE;
	do {
		struct node start = here(&parser, NODE_NAME);
		struct expression item;

		if (parse_item(&parser, &item, true))
			return -EUSAGE;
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
	type_pool_free(&expression->types);
	*expression = (struct expression){ 0 };
}

bool expression_calls(const struct node *node, enum function function)
{
	return node &&
	       ((node->kind == NODE_CALL && node->function == function) ||
		expression_calls(node->left, function) || expression_calls(node->right, function));
}

size_t expression_compared_texts(const struct node *node)
{
	size_t left, right;

	if (!node)
		return 0;
	left = expression_compared_texts(node->left);
	right = expression_compared_texts(node->right);
	// The left text waits while the right one is computed.
	if (node->kind == NODE_GLOB || node_tests_equality(node))
		right = 1 + (right ?: 1);
	return MAX(left, right);
}
