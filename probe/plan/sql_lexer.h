// Says what each byte of a statement does to its shape. It follows PostgreSQL's lexical rules, and
// also knows MySQL's backticks and ? for a parameter.
#pragma once

#include "bpf/shape.h"

#include <stdint.h>

// All zero at the start. Each distinct value takes a row of the tables, so a member is zero
// wherever it does not matter.
struct sql_state {
	uint8_t lexeme;	 // what is being read
	uint8_t context; // what came before that
	union {
		uint8_t keyword; // the first one that starts with the word so far
		char held;	 // a byte whose meaning depends on the next
		char quote;	 // that ends the name
	};
	uint8_t length; // of the word so far
};

// Follows the last byte.
enum { SQL_END = -1 };

// Bytes that are treated alike have the same example.
int sql_lexer_example_for(int byte);
// Takes such an example, or SQL_END.
void sql_lexer_take(struct sql_state *state, int byte, struct shape_edit *edit);
