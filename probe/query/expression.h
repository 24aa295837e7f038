// The C-like expressions of --if, --print, --by, --sum, --of and --key, as trees.
// Names mean nothing yet: plan/check.h gives them their types at each site. A tree never changes
// once it is parsed.
#pragma once

#include "bpf/step.h"
#include "query/type.h"

enum { EXPRESSION_LENGTH_MAX = 8192, EXPRESSION_DEPTH_MAX = 64 };

enum function {
	FUNCTION_STR,
	FUNCTION_BUF,
	FUNCTION_SHAPE,
	FUNCTION_HEX,
	FUNCTION_ERRNO,
	FUNCTION_SYSCALL,
	FUNCTION_SYM,
	FUNCTION_SOCKADDR,
	FUNCTION_COUNT
};

enum node_kind {
	NODE_NUMBER,
	NODE_STRING,
	NODE_NAME,
	NODE_CALL, // function(left) or function(left, right)
	NODE_CAST,
	NODE_DEREFERENCE,
	NODE_INDEX,  // left[right]
	NODE_MEMBER, // left.text or left->text
	NODE_ADDRESS,
	NODE_NEGATE,
	NODE_COMPLEMENT,
	NODE_NOT,
	NODE_GLOB,	  // left ~ right
	NODE_BINARY,	  // any of C's binary operators
	NODE_CONDITIONAL, // left ? right, where right is a NODE_CHOICES
	NODE_CHOICES,	  // left : right
};

// Whose name it is: that of the hit or START itself, or one written as end.NAME or outer.NAME.
enum name_owner { OWNER_HIT, OWNER_END, OWNER_OUTER };

struct node {
	enum node_kind kind;
	union {
		enum step_op op;	// NODE_BINARY
		enum function function; // NODE_CALL
		enum name_owner owner;	// NODE_NAME
	};
	struct node *left, *right;
	const struct type *type; // of a number or a cast
	uint64_t number;
	char *text; // a name, a member's name, or a string's bytes
	size_t length;
	// For messages: the option, its whole text, and where in that the node stands.
	const char *option, *source;
	size_t position;
};

struct expression {
	char *label; // as given by name=E, or else its text
	struct node *root;
	type_pool types; // of its casts
};

typedef VEC(struct expression) expression_list;

// `option` and `text` must outlive the result.
int expression_parse(struct expression *expression, const char *option, const char *text);
// Appends each of "E,name=E,...".
int expression_parse_list(expression_list *list, const char *option, const char *text);
void expression_free(struct expression *expression);

static inline bool node_tests_equality(const struct node *node)
{
	return node->kind == NODE_BINARY && (node->op == OP_EQUAL || node->op == OP_UNEQUAL);
}

// What comes before an item in "a, b and c", for messages.
static inline const char *list_separator(size_t index, size_t count)
{
	return !index ? "" : index + 1 < count ? ", " : " and ";
}

// Says the reason, the text and a caret under the node, in three lines.
PRINTF_LIKE(2)
void expression_describe(const struct node *node, const char *format, ...);
#define expression_error(...) (expression_describe(__VA_ARGS__), -EUSAGE)
// The most texts that its comparisons can hold at one time.
size_t expression_compared_texts(const struct node *node);
bool expression_calls(const struct node *node, enum function function);
