#include "dwarf/pieces.h"

#include "dwarf/expression.h"
#include "dwarf/globals.h"

enum { PIECES_MAX = 256 };

struct piece_list {
	struct piece items[PIECES_MAX];
	size_t count;
};

// A term holds eight bytes, so a longer constant takes several pieces.
static void add_constant(location_pool *pool, struct piece_list *pieces, uint64_t offset,
			 Dwarf_Block block)
{
	for (uint64_t at = 0; at < block.length && pieces->count < PIECES_MAX; at += 8)
		pieces->items[pieces->count++] =
			(struct piece){ offset + at, MIN(block.length - at, 8), false,
					term_of_bytes(pool, block.data + at, block.length - at) };
}

static void add_piece(struct expression *expression, struct piece_list *pieces, uint64_t offset,
		      uint64_t size, const Dwarf_Op *op, const Dwarf_Op *end)
{
	struct debug_info *info = expression->view->place->info;
	struct piece piece;
	Dwarf_Block block;

	if (end == op + 1 && op->atom == DW_OP_implicit_value &&
	    operation_block(expression->attribute, op, &block)) {
		block.length = MIN(block.length, size);
		add_constant(&info->locations, pieces, offset, block);
		return;
	}
	piece = expression_evaluate(expression, op, end);
	piece.offset = offset;
	piece.size = size;
	if (piece.is_in_memory && piece.term->adds_load_bias && size == PIECE_WHOLE)
		piece.term = globals_address(info, piece.term->number);
	if (pieces->count < PIECES_MAX)
		pieces->items[pieces->count++] = piece;
}

// Pieces that are not made of whole bytes are left out.
static void add_pieces(struct expression *expression, struct piece_list *pieces,
		       const Dwarf_Op *ops, size_t count)
{
	const Dwarf_Op *first = ops;
	uint64_t bit_offset = 0;

	for (const Dwarf_Op *op = ops; op < ops + count && pieces->count < PIECES_MAX; op++) {
		bool is_in_bits = op->atom == DW_OP_bit_piece;
		uint64_t bits = is_in_bits ? op->number : 8 * op->number;

		if (!is_in_bits && op->atom != DW_OP_piece)
			continue;
		if (op->number > UINT32_MAX)
			return;
		if (bit_offset % 8 == 0 && bits % 8 == 0 && !(is_in_bits && op->number2))
			add_piece(expression, pieces, bit_offset / 8, bits / 8, first, op);
		bit_offset += bits;
		first = op + 1;
	}
	if (first == ops)
		add_piece(expression, pieces, 0, PIECE_WHOLE, ops, ops + count);
}

bool variable_has_location_list(Dwarf_Die *variable)
{
	Dwarf_Attribute attribute;
	Dwarf_Block block;

	return dwarf_attr(variable, DW_AT_location, &attribute) &&
	       dwarf_formblock(&attribute, &block);
}

const struct location *view_variable(const struct frame_view *view, Dwarf_Die *variable)
{
	location_pool *pool = &view->place->info->locations;
	struct frame_view usable = *view;
	struct piece_list pieces;
	Dwarf_Attribute attribute;
	Dwarf_Block block;
	Dwarf_Word number;
	Dwarf_Op *ops;
	size_t count;

	pieces.count = 0;
	if (view->why_no_frame && variable_has_location_list(variable))
		return location_unknown(pool, view->why_no_frame);
	// An abstract origin can say where a static is, but nothing of this frame.
	if (!dwarf_hasattr(variable, DW_AT_location))
		usable.why_no_frame = WHY_OPTIMISED_OUT;
	if (dwarf_attr_integrate(variable, DW_AT_location, &attribute)) {
		if (view_operations(view, &attribute, &ops, &count) && count)
			add_pieces(&(struct expression){ &usable, &attribute, OPERATIONS_MAX },
				   &pieces, ops, count);
	} else if (dwarf_attr_integrate(variable, DW_AT_const_value, &attribute)) {
		if (!dwarf_formblock(&attribute, &block))
			add_constant(pool, &pieces, 0, block);
		else if (!dwarf_formudata(&attribute, &number))
			return location_of_value(pool, term_constant(pool, number));
	}
	return location_of_pieces(pool, pieces.items, pieces.count);
}
