// An expression as the type checker leaves it for one site. Every name is resolved and every node
// has its type. What the user may leave implicit, such as reading the text at a pointer, is a node.
#pragma once

#include "query/expression.h"

enum typed_kind {
	// Numbers and pointers.
	TYPED_CONSTANT,	  // `number`
	TYPED_CONTEXT,	  // what `op` finds out about the hit, such as OP_PID; or OP_UNKNOWN
	TYPED_CAST,	  // left
	TYPED_UNARY,	  // left `op` `number`, as -x is x * -1; with OP_LOAD, *left
	TYPED_ARITHMETIC, // left `op` right, once both are converted to `operand_type`
	TYPED_SHIFT,	  // the same, but only left is converted
	TYPED_LOGIC,	  // left && right, or left || right
	TYPED_OFFSET,	  // a pointer plus or minus a number of elements, in either order
	TYPED_DISTANCE,	  // left - right, in elements
	TYPED_SAME_TEXT,  // left `op` right, which is OP_EQUAL or OP_UNEQUAL
	TYPED_GLOB,	  // left ~ `text`
	TYPED_CARRIED,	  // the carried number at `index`; see query/stages.h
	TYPED_DURATION,

	TYPED_CONDITIONAL, // `condition` ? left : right; a number or a text
	TYPED_ARGUMENT,	   // the site's argument at `index`; a number or a text

	// Texts.
	TYPED_LITERAL,	 // `length` bytes of `text`
	TYPED_PROBE,	 // the same, for the site's provider:name
	TYPED_SPAN_NAME, // the same, for the name of its span
	TYPED_COMM,	 // the command name
	TYPED_C_STRING,	 // the text at the address left, cut after `length` bytes
	TYPED_PREFIX,	 // the first `right` code units of the text left, or at the address left
	TYPED_SHAPE,	 // the first `length` bytes of the shape of the text left
};

struct typed_node {
	enum typed_kind kind;
	enum step_op op;
	const struct type *type;
	const struct typed_node *left, *right;
	const struct node *source; // for messages; NULL if the user has not written it
	union {
		uint64_t number;
		size_t index;
		const struct type *operand_type;
		const struct typed_node *condition;
		const char *text;
	};
	size_t length;
};
