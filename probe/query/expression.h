// The C-like expressions of --if, --print, --by, --sum, --of and --key, as trees.
// Names mean nothing yet: each probe site gives them its own types.
#pragma once

#include "common/memory.h"

#include <stdint.h>

enum { EXPRESSION_LENGTH_MAX = 8192, EXPRESSION_DEPTH_MAX = 64 };

struct type {
	uint8_t size; // of the integer at the end of the pointers; 0 for the target's long
	uint8_t pointer_depth;
	bool is_signed, is_char, is_void, is_bool;
};

enum node_kind {
	NODE_NUMBER,
	NODE_STRING,
	NODE_NAME,
	NODE_STR, // str(left) or str(left, right)
	NODE_BUF,
	NODE_CAST,
	NODE_DEREFERENCE,
	NODE_INDEX,
	NODE_NEGATE,
	NODE_COMPLEMENT,
	NODE_NOT,
	NODE_GLOB,
	NODE_ADD,
	NODE_BINARY, // any other, named by its step_op
};

struct node {
	enum node_kind kind;
	uint8_t op;
	struct node *left, *right;
	struct type type; // of a number or a cast
	uint64_t number;
	char *text; // a name, or a string's bytes
	size_t length;
	const char *option, *source; // for messages
	size_t position;
	bool was_found; // a name that some site has
};

struct expression {
	char *label; // as given by name=E, or else its text
	struct node *root;
};

typedef VEC(struct expression) expression_list;

// `option` and `text` must outlive the result.
int expression_parse(struct expression *expression, const char *option, const char *text);
// Appends each of "E,name=E,...".
int expression_parse_list(expression_list *list, const char *option, const char *text);
void expression_free(struct expression *expression);

// Says the reason, the text and a caret under the node, in three lines.
PRINTF_LIKE(2)
void expression_describe(const struct node *node, const char *format, ...);
#define expression_error(...) (expression_describe(__VA_ARGS__), -EUSAGE)
// The first name below the node that no site has had, or NULL.
const struct node *expression_missing_name(const struct node *node);
// The most texts that its comparisons can hold at one time.
size_t expression_compared_texts(const struct node *node);
