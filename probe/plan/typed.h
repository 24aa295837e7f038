// An expression as the type checker leaves it for one site. Every name is resolved and every node
// has its type. What the user may leave implicit, such as reading the text at a pointer, is a node.
#pragma once

#include "query/expression.h"

enum typed_kind {
	// Numbers and pointers.
	TYPED_CONSTANT,	  // `number`
	TYPED_CONTEXT,	  // what `op` finds out about the hit, such as OP_PID; or OP_UNKNOWN
	TYPED_CAST,	  // left
	TYPED_UNARY,	  // left `op` `number`, as -x is x * -1
	TYPED_ARITHMETIC, // left `op` right, once both are converted to `operand_type`
	TYPED_SHIFT,	  // the same, but only left is converted
	TYPED_LOGIC,	  // left && right, or left || right
	TYPED_OFFSET,	 // a pointer plus or minus a count of elements of `number` bytes, in either
			 // order
	TYPED_DISTANCE,	 // left - right, likewise
	TYPED_SAME_TEXT, // left `op` right, which is OP_EQUAL or OP_UNEQUAL
	TYPED_GLOB,	 // left ~ `text`
	TYPED_CARRIED,	 // the carried number at `index`; see query/stages.h
	TYPED_DURATION,
	TYPED_ADDRESS, // of the object left
	TYPED_BASE, // the address of the TYPED_WHOLE or the TYPED_SOCKADDR that the node is part of
	TYPED_REAL_CAST,       // left, to or from a floating-point type
	TYPED_REAL_ARITHMETIC, // left `op` right, which have one floating-point type

	// Of any type: what lies `bit_offset` bits past the address left, or into `location`.
	TYPED_OBJECT,

	TYPED_CONDITIONAL, // `condition` ? left : right; a number or a text
	TYPED_ARGUMENT,	   // the site's argument at `index`; a number or a text
	TYPED_RECORDED,	   // likewise a leaf of a recorded whole; see source/recorded_source.h

	// Texts.
	TYPED_LITERAL,	  // `length` bytes of `text`
	TYPED_PROBE,	  // the same, for the site's provider:name
	TYPED_SPAN_NAME,  // the same, for the name of its span
	TYPED_COMM,	  // the command name
	TYPED_C_STRING,	  // the text at the address left, cut after `length` bytes
	TYPED_PREFIX,	  // the first `right` code units of the text left, or at the address left
	TYPED_SHAPE,	  // the first `length` bytes of the shape of the text left
	TYPED_CHARACTERS, // the `length` bytes of the number left, up to a NUL
	TYPED_COUNTED,	  // exactly `right` code units at the address left

	// These can only be shown. Their parts are a list from `right`, and they are at the address
	// left unless that is NULL.
	TYPED_WHOLE, // a struct or an array
	TYPED_SOCKADDR,
	TYPED_SYMBOL,
	TYPED_PART, // the value left, called `text` or NULL; `right` is the next part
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
		const struct location *location;
	};
	size_t length;
	uint64_t bit_offset;
	uint8_t bit_size;  // of an object that is a bit field
	bool is_formatted; // see struct field
	bool is_cut;	   // a whole lacks some of its parts
};

static inline bool typed_is_real(const struct typed_node *node)
{
	return node->type->kind == TYPE_FLOAT;
}

static inline bool typed_has_parts(const struct typed_node *node)
{
	return node->kind >= TYPED_WHOLE;
}
