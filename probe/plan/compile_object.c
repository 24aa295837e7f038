#include "plan/compile_object.h"

#include "plan/compile_location.h"
#include "query/composite.h"
#include "record/schema.h"

// `base` is the register that holds the address of an object in memory.
static struct value load(struct builder *builder, const struct typed_node *object, uint8_t base,
			 uint64_t offset, const struct type *type, uint8_t reg)
{
	if (!object->left)
		return compile_location_bytes(builder, object->location, offset, type, reg);
	return builder_compute(builder, type, step_on(OP_LOAD, reg, base, offset));
}

// It reads no byte that the field does not touch, as a packed struct may end with it.
static struct value load_bits(struct builder *builder, const struct typed_node *object,
			      uint8_t base, uint8_t reg)
{
	const uint8_t skipped = object->bit_offset % 8, bits = reg + 1, piece = reg + 2;
	const uint8_t bytes = howmany(skipped + MIN(object->bit_size, 64), 8);

	for (uint8_t done = 0, size; done < bytes; done += size) {
		uint8_t loaded;

		size = 1 << (31 - __builtin_clz(bytes - done));
		loaded = load(builder, object, base, object->bit_offset / 8 + done,
			      type_integer(size, false), piece)
				 .reg;
		builder_compute(builder, &type_u64,
				done ? (struct step){ .op = OP_SUM,
						      .result = bits,
						      .a = bits,
						      .b = loaded,
						      .shift = 8 * done - skipped }
				     : step_on(OP_SHIFT_RIGHT, bits, loaded, skipped));
	}
	builder_add(builder, step_copy(reg, bits));
	builder->steps->items[builder->steps->count - 1].unused_bits =
		64 - MIN(object->bit_size, 64);
	builder->steps->items[builder->steps->count - 1].flags =
		object->type->is_signed ? STEP_SIGNED : 0;
	return (struct value){ object->type, reg };
}

struct value compile_object(struct builder *builder, const struct typed_node *object, uint8_t reg)
{
	uint8_t base =
		object->left ? compile_number(builder, object->left, reg).reg : REGISTER_ZERO;

	if (object->bit_size)
		return load_bits(builder, object, base, reg);
	return (struct value){
		object->type,
		load(builder, object, base, object->bit_offset / 8, object->type, reg).reg
	};
}

uint8_t compile_object_address(struct builder *builder, const struct typed_node *object,
			       uint8_t reg)
{
	uint64_t offset = object->bit_offset / 8;
	struct diag_message why;
	int64_t size;

	if (object->left) {
		uint8_t base = compile_number(builder, object->left, reg).reg;

		return offset ? builder_compute(builder, &type_void_pointer,
						step_on(OP_SUM, reg, base, offset))
					.reg
			      : base;
	}
	size = diag_captured(&why, type_measure(object->type, builder->site->pointer_size));
	return compile_location_part_address(builder, object->location, offset, MAX(size, 1), reg);
}

static void count_leaves(const struct typed_node *whole, size_t *numbers, size_t *texts)
{
	for (const struct typed_node *part = whole->right; part; part = part->right)
		if (typed_has_parts(part->left))
			count_leaves(part->left, numbers, texts);
		else
			++*(type_is_text(part->type) ? texts : numbers);
}

static void append_leaves(struct builder *builder, const struct typed_node *whole,
			  uint8_t text_flags)
{
	const uint8_t reg = REGISTER_OF_BASE + 1;

	for (const struct typed_node *part = whole->right; part; part = part->right) {
		struct typed_node leaf = *part->left;

		if (typed_has_parts(&leaf)) {
			append_leaves(builder, &leaf, text_flags);
		} else if (type_is_text(leaf.type)) {
			leaf.length = MIN(leaf.length, builder->string_max);
			compile_text(builder, &leaf, reg, text_flags);
		} else {
			builder_add(builder, step_on(OP_APPEND_NUMBER, reg,
						     compile_number(builder, &leaf, reg).reg, 0));
		}
	}
}

// A record has as much room for the whole as for one text, so its texts share what the numbers
// leave.
void compile_parts(struct builder *builder, const struct typed_node *whole, uint8_t text_flags)
{
	const uint32_t string_max = builder->string_max;
	size_t numbers = 0, texts = 0, room;

	count_leaves(whole, &numbers, &texts);
	room = MAX(string_max, FIELD_PARTS_ROOM) - numbers * sizeof(uint64_t) -
	       (numbers + texts) * sizeof(struct record_text);
	if (whole->left) {
		uint8_t base = compile_number(builder, whole->left, REGISTER_OF_BASE).reg;

		if (base != REGISTER_OF_BASE)
			builder_add(builder, step_copy(REGISTER_OF_BASE, base));
	}
	builder->string_max = MIN(string_max, room / MAX(texts, 1) & ~7UL);
	append_leaves(builder, whole, text_flags);
	builder->string_max = string_max;
	builder_add(builder, step_copy(REGISTER_FIRST_FREE,
				       numbers + texts ? REGISTER_OF_BASE + 1 : REGISTER_ZERO));
}
