// Where a variable is at one place in the code, in a form that is ready to become steps.
#pragma once

#include "bpf/step.h"
#include "common/memory.h"

#include <stdint.h>

// A number that can be computed at a hit. Each term is one step.
struct term {
	// OP_SUM, OP_LOAD, OP_THREAD_BASE, OP_THREAD_BASE_32, OP_UNKNOWN or an arithmetic one.
	enum step_op op;
	// The step's a and b. An OP_SUM without `left` is a leaf, which adds `number` to `reg`.
	const struct term *left, *right;
	uint64_t number;
	uint8_t reg;	     // a word of pt_regs, or REGISTER_ZERO
	bool adds_load_bias; // to a leaf's number
	uint8_t size;	     // of the result
	bool is_signed;
	uint16_t step_count, register_count;
	const char *why_unknown; // a phrase, for OP_UNKNOWN
};

// The bytes of a variable from `offset` on are in memory at the term, or else are the term's own.
struct piece {
	uint64_t offset, size;
	bool is_in_memory;
	const struct term *term;
};

// The size of a piece that is the whole variable.
#define PIECE_WHOLE (1ULL << 62)

// Bytes that are in no piece are optimised out.
struct location {
	uint64_t symbol_size; // of a variable that only a symbol describes, if that says; or 0
	size_t count;
	struct piece pieces[]; // in the order of their offsets
};

#define WHY_OPTIMISED_OUT "it is optimised out there"

// Owns terms and locations.
typedef VEC(void *) location_pool;
void location_pool_free(location_pool *pool);

// A term that is made of an unknown one, or of too many, is unknown.
const struct term *term_unknown(location_pool *pool, const char *why);
const struct term *term_constant(location_pool *pool, uint64_t number);
// The constant in the first eight of these bytes, the lowest first.
const struct term *term_of_bytes(location_pool *pool, const unsigned char *bytes, size_t size);
const struct term *term_register(location_pool *pool, uint8_t reg);
// Where a link-time address of the file is at run time.
const struct term *term_address(location_pool *pool, uint64_t address);
const struct term *term_add(location_pool *pool, const struct term *term, uint64_t number);
const struct term *term_load(location_pool *pool, const struct term *address, uint8_t size);
const struct term *term_convert(location_pool *pool, const struct term *term, uint8_t size,
				bool is_signed);
// `right` is NULL for an operation that has one operand.
const struct term *term_compute(location_pool *pool, enum step_op op, const struct term *left,
				const struct term *right, bool is_signed);

static inline bool term_is_leaf(const struct term *term)
{
	return term->op == OP_SUM && !term->left;
}

static inline bool term_is_constant(const struct term *term)
{
	return term_is_leaf(term) && term->reg == REGISTER_ZERO && !term->adds_load_bias;
}

struct location *location_of_pieces(location_pool *pool, const struct piece *pieces, size_t count);
struct location *location_in_memory(location_pool *pool, const struct term *address);
const struct location *location_of_value(location_pool *pool, const struct term *value);
const struct location *location_unknown(location_pool *pool, const char *why);

// The piece that holds all of these bytes, or NULL.
const struct piece *location_piece_at(const struct location *location, uint64_t offset,
				      uint64_t size);
// The one piece that is the whole variable, or NULL.
const struct piece *location_whole(const struct location *location);
// Whether the whole variable has an address.
bool location_is_in_memory(const struct location *location);
// NULL if any part of the variable can be read. Otherwise a phrase, such as WHY_OPTIMISED_OUT.
const char *location_why_unknown(const struct location *location);
