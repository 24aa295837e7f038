#include "plan/compile_location.h"

#include "bpf/registers.h"

static uint8_t compile_term(struct builder *builder, const struct term *term, uint8_t reg);

static struct step unknown_step(uint8_t reg)
{
	return step_on(OP_UNKNOWN, reg, REGISTER_ZERO, 0);
}

// The step for a term, after those for its operands.
static struct step last_step_of(struct builder *builder, const struct term *term, uint8_t reg)
{
	struct step step = step_on(term->op, reg, REGISTER_ZERO, term->number);

	if (reg + term->register_count > REGISTER_COUNT) {
		if (!builder->error)
			builder->error = diag_error(
				EUSAGE, "too much to compute on each hit; simplify the expression");
		return unknown_step(REGISTER_FIRST_FREE);
	}
	// The instruction pointer is at the site, so it tells where the file is loaded.
	if (term->adds_load_bias)
		return step_on(OP_SUM, reg, MACHINE_IP, term->number - builder->site->address);
	if (term_is_leaf(term))
		step.a = term->reg;
	if (term->left)
		step.a = compile_term(builder, term->left, reg);
	if (term->right)
		step.b = compile_term(builder, term->right, reg + 1);
	return step;
}

// An OP_SUM step that adds `offset` to the term. It may be made an OP_LOAD.
static struct step sum_with(struct builder *builder, const struct term *term, uint64_t offset,
			    uint8_t reg)
{
	struct step step = term->op == OP_SUM && term->size == sizeof(uint64_t)
				   ? last_step_of(builder, term, reg)
				   : step_copy(reg, compile_term(builder, term, reg));

	step.immediate += offset;
	return step;
}

static uint8_t compile_term(struct builder *builder, const struct term *term, uint8_t reg)
{
	if (term_is_leaf(term) && !term->number && !term->adds_load_bias)
		return term->reg;
	return builder_compute(builder, type_integer(term->size, term->is_signed),
			       last_step_of(builder, term, reg))
		.reg;
}

uint8_t compile_location_part_address(struct builder *builder, const struct location *location,
				      uint64_t offset, uint64_t size, uint8_t reg)
{
	const struct piece *piece = location_piece_at(location, offset, size);

	return builder_compute(builder, &type_void_pointer,
			       piece && piece->is_in_memory
				       ? sum_with(builder, piece->term, offset - piece->offset, reg)
				       : unknown_step(reg))
		.reg;
}

uint8_t compile_location_address(struct builder *builder, const struct location *location,
				 uint8_t reg)
{
	return compile_location_part_address(builder, location, 0, PIECE_WHOLE, reg);
}

static struct value from_piece(struct builder *builder, const struct piece *piece, uint64_t offset,
			       const struct type *scalar, uint8_t reg)
{
	struct step step;

	offset -= piece->offset;
	if (piece->term->op == OP_UNKNOWN) {
		step = unknown_step(reg);
	} else if (piece->is_in_memory) {
		step = sum_with(builder, piece->term, offset, reg);
		step.op = OP_LOAD;
	} else if (offset) {
		// A narrow shift would not reach the upper half.
		builder_compute(builder, &type_u64,
				step_on(OP_SHIFT_RIGHT, reg,
					compile_term(builder, piece->term, reg), 8 * offset));
		step = step_copy(reg, reg);
	} else {
		step = sum_with(builder, piece->term, 0, reg);
	}
	return builder_compute(builder, scalar, step);
}

struct value compile_location_bytes(struct builder *builder, const struct location *location,
				    uint64_t offset, const struct type *scalar, uint8_t reg)
{
	uint8_t size = type_size(scalar, builder->site->pointer_size);
	const struct piece *pieces[sizeof(uint64_t)];

	if ((pieces[0] = location_piece_at(location, offset, size)))
		return from_piece(builder, pieces[0], offset, scalar, reg);
	for (uint8_t i = 0; i < size; i++)
		if (i == LENGTH(pieces) ||
		    !(pieces[i] = location_piece_at(location, offset + i, 1)))
			return builder_compute(builder, scalar, unknown_step(reg));

	// It spans several pieces, and is put together byte by byte.
	builder_number(builder, 0, reg);
	for (uint8_t i = 0; i < size; i++) {
		struct step append = step_copy(reg, reg);

		append.b = from_piece(builder, pieces[i], offset + i, &type_u8, reg + 1).reg;
		append.shift = 8 * i;
		builder_add(builder, append);
	}
	return builder_compute(builder, scalar, step_copy(reg, reg));
}
