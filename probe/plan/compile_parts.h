// Between compile.c, which has names and numbers, and compile_text.c.
#pragma once

#include "plan/compile.h"

#include <string.h>

static const struct type int_type = { .size = 4, .is_signed = true };

static inline struct step step_on(enum step_op op, uint8_t place, uint8_t a, uint64_t immediate)
{
	return (struct step){
		.op = op, .result = place, .a = a, .b = REGISTER_ZERO, .immediate = immediate
	};
}

static inline bool is_text(struct value value)
{
	return value.kind == VALUE_STRING || value.kind == VALUE_BYTES;
}

static inline bool is_name(const struct node *node, const char *name)
{
	return node->kind == NODE_NAME && strcmp(node->text, name) == 0;
}

int compile_node(struct builder *builder, struct node *node, uint8_t place, struct value *value);
int require_integer(const struct node *node, struct value value);
// The index of the argument so called, by its name or as argN, or -1.
int find_argument(const struct site *site, const char *name);
bool is_probe_name(const struct builder *builder, struct node *node);

int compile_literal(struct builder *builder, const struct node *node, const char *text,
		    size_t length, uint8_t place, struct value *value);
// str() and buf().
int compile_read(struct builder *builder, struct node *node, uint8_t place, struct value *value);
struct value read_c_string(struct builder *builder, struct value pointer, uint8_t place,
			   uint32_t limit);
bool compares_texts(const struct builder *builder, const struct node *node);
int compile_text_comparison(struct builder *builder, struct node *node, uint8_t place,
			    struct value *value);
