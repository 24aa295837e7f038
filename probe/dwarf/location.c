#include "dwarf/location.h"

enum { TERM_STEPS_MAX = 96, TERM_REGISTERS_MAX = 8 };

void location_pool_free(location_pool *pool)
{
	vec_each(item, pool)
		free(*item);
	vec_free(pool);
}

static const struct term *add_term(location_pool *pool, struct term term)
{
	const struct term *left = term.left, *right = term.right;

	if (left && left->op == OP_UNKNOWN)
		return left;
	if (right && right->op == OP_UNKNOWN)
		return right;
	term.size = term.size ?: sizeof(uint64_t);
	term.step_count = 1 + (left ? left->step_count : 0) + (right ? right->step_count : 0);
	term.register_count =
		MAX(left ? left->register_count : 1, right ? 1 + right->register_count : 1);
	if (term.step_count > TERM_STEPS_MAX || term.register_count > TERM_REGISTERS_MAX)
		return term_unknown(pool, "it takes too much to compute");
	return *vec_push(pool, xmemdup(&term, sizeof term));
}

const struct term *term_unknown(location_pool *pool, const char *why)
{
	return add_term(pool, (struct term){ .op = OP_UNKNOWN, .why_unknown = why });
}

const struct term *term_constant(location_pool *pool, uint64_t number)
{
	return add_term(pool, (struct term){ .reg = REGISTER_ZERO, .number = number });
}

const struct term *term_of_bytes(location_pool *pool, const unsigned char *bytes, size_t size)
{
	uint64_t number = 0;

	for (size_t i = 0; i < MIN(size, sizeof number); i++)
		number |= (uint64_t)bytes[i] << 8 * i;
	return term_constant(pool, number);
}

const struct term *term_register(location_pool *pool, uint8_t reg)
{
	return add_term(pool, (struct term){ .reg = reg });
}

const struct term *term_address(location_pool *pool, uint64_t address)
{
	return add_term(
		pool,
		(struct term){ .reg = REGISTER_ZERO, .number = address, .adds_load_bias = true });
}

const struct term *term_add(location_pool *pool, const struct term *term, uint64_t number)
{
	struct term sum = { .left = term };

	if (!number)
		return term;
	if (term->op == OP_SUM && term->size == sizeof(uint64_t))
		sum = *term;
	sum.number += number;
	return add_term(pool, sum);
}

const struct term *term_load(location_pool *pool, const struct term *address, uint8_t size)
{
	return add_term(pool, (struct term){ .op = OP_LOAD, .left = address, .size = size });
}

const struct term *term_convert(location_pool *pool, const struct term *term, uint8_t size,
				bool is_signed)
{
	if (size == sizeof(uint64_t) || (term->size == size && term->is_signed == is_signed))
		return term;
	return add_term(pool, (struct term){ .left = term, .size = size, .is_signed = is_signed });
}

const struct term *term_compute(location_pool *pool, enum step_op op, const struct term *left,
				const struct term *right, bool is_signed)
{
	struct term term = { .op = op, .left = left, .right = right, .is_signed = is_signed };

	if (right && term_is_constant(right)) {
		if (op == OP_SUM)
			return term_add(pool, left, right->number);
		term.number = right->number;
		term.right = NULL;
	}
	return add_term(pool, term);
}

struct location *location_of_pieces(location_pool *pool, const struct piece *pieces, size_t count)
{
	struct location *location = xcalloc(1, sizeof *location + count * sizeof *pieces);

	for (; location->count < count; location->count++)
		location->pieces[location->count] = pieces[location->count];
	return *vec_push(pool, location);
}

struct location *location_in_memory(location_pool *pool, const struct term *address)
{
	return location_of_pieces(pool, &(struct piece){ 0, PIECE_WHOLE, true, address }, 1);
}

const struct location *location_of_value(location_pool *pool, const struct term *value)
{
	return location_of_pieces(pool, &(struct piece){ 0, PIECE_WHOLE, false, value }, 1);
}

const struct location *location_unknown(location_pool *pool, const char *why)
{
	return location_of_value(pool, term_unknown(pool, why));
}

const struct piece *location_piece_at(const struct location *location, uint64_t offset,
				      uint64_t size)
{
	for (size_t i = 0; i < location->count; i++) {
		const struct piece *piece = &location->pieces[i];
		uint64_t held = piece->is_in_memory ? piece->size : MIN(piece->size, 8);

		if (offset >= piece->offset && size <= held &&
		    offset - piece->offset <= held - size)
			return piece;
	}
	return NULL;
}

const struct piece *location_whole(const struct location *location)
{
	return location->count && location->pieces->size == PIECE_WHOLE ? location->pieces : NULL;
}

bool location_is_in_memory(const struct location *location)
{
	const struct piece *whole = location_whole(location);

	return whole && whole->is_in_memory;
}

const char *location_why_unknown(const struct location *location)
{
	for (size_t i = 0; i < location->count; i++)
		if (location->pieces[i].term->op != OP_UNKNOWN)
			return NULL;
	return location->count ? location->pieces->term->why_unknown : WHY_OPTIMISED_OUT;
}
