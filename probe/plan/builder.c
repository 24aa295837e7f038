#include "plan/builder.h"

#include "plan/compile_location.h"

#include <string.h>

struct step *builder_add(struct builder *builder, struct step step)
{
	return vec_push(builder->steps, step);
}

struct value builder_compute(struct builder *builder, const struct type *type, struct step step)
{
	step.unused_bits = 64 - 8 * type_size(type, builder->site->pointer_size);
	step.flags |= type->is_signed ? STEP_SIGNED : 0;
	builder_add(builder, step);
	return (struct value){ type, step.result };
}

uint8_t builder_number(struct builder *builder, uint64_t number, uint8_t reg)
{
	return builder_compute(builder, &type_u64, step_on(OP_SUM, reg, REGISTER_ZERO, number)).reg;
}

uint8_t builder_bytes_in(struct builder *builder, uint8_t count, uint16_t mode, uint8_t reg)
{
	struct step step = { .op = OP_SUM, .result = reg, .a = REGISTER_ZERO, .b = count };

	step.shift = mode & READ_UTF32 ? 2 : mode & READ_UTF16 ? 1 : 0;
	return step.shift ? builder_compute(builder, &type_u64, step).reg : count;
}

struct value builder_convert(struct builder *builder, struct value value, const struct type *type,
			     uint8_t reg)
{
	uint8_t from = type_size(value.type, builder->site->pointer_size);
	uint8_t to = type_size(type, builder->site->pointer_size);
	bool was_signed = value.type->is_signed;

	// In these cases the register has the right 64 bits already.
	if (to == 8 || (to >= from && was_signed == type->is_signed) || (to > from && !was_signed))
		return (struct value){ type, value.reg };
	return builder_compute(builder, type, step_copy(reg, value.reg));
}

int builder_constant(struct builder *builder, const void *bytes, size_t size)
{
	struct constants *pool = builder->constants;
	const uint8_t *known = memmem(pool->bytes, pool->size, bytes, size);

	if (known)
		return (int)(known - pool->bytes);
	if (size > sizeof pool->bytes - pool->size)
		return -ENOSPC;
	memcpy(pool->bytes + pool->size, bytes, size);
	pool->size += size;
	return (int)(pool->size - size);
}

// `needed` is how many of the register's bytes can reach the result.
static uint8_t part_of_register(struct builder *builder, struct operand_register part,
				uint8_t needed, uint8_t reg)
{
	uint8_t from = part.number;

	if (part.number == REGISTER_NONE)
		return REGISTER_ZERO;
	if (!part.first_byte && part.size >= needed)
		return from;
	return builder_compute(builder, type_integer(part.size, part.is_signed),
			       step_on(OP_SHIFT_RIGHT, reg, from, 8 * part.first_byte))
		.reg;
}

// The step for an operand's sum, after any that it needs first.
static struct step sum_of(struct builder *builder, const struct operand *operand, uint8_t needed,
			  uint8_t reg)
{
	struct step sum = { .op = OP_SUM,
			    .result = reg,
			    .shift = operand->scale_shift,
			    .immediate = operand->displacement };

	sum.a = part_of_register(builder, operand->base, needed, reg);
	sum.b = part_of_register(builder, operand->index, needed, reg + 1);
	if (!operand->adds_load_bias)
		return sum;
	// The instruction pointer is at the site, so it tells where the file is loaded.
	sum.immediate -= builder->site->address;
	if (sum.a != REGISTER_ZERO)
		builder_add(
			builder,
			(struct step){ .op = OP_SUM, .result = reg, .a = sum.a, .b = MACHINE_IP });
	sum.a = sum.a == REGISTER_ZERO ? MACHINE_IP : reg;
	return sum;
}

struct value builder_operand(struct builder *builder, const struct operand *operand, uint8_t reg)
{
	const struct type *type = type_integer(operand->size, operand->is_signed);
	bool is_address = operand->kind == OPERAND_MEMORY || operand->thread_base;
	const struct type *address = type_integer(operand->address_size, false);
	struct step step = step_copy(reg, REGISTER_ZERO);

	if (operand->kind == OPERAND_UNREADABLE) {
		step.op = OP_UNKNOWN;
		return builder_compute(builder, type, step);
	}
	step = sum_of(builder, operand, is_address ? address->size : type->size, reg);
	if (is_address && (address->size < 8 || operand->thread_base)) {
		builder_compute(builder, address, step);
		step = step_copy(reg, reg);
	}
	if (operand->thread_base) {
		struct step based = step;
		bool is_narrow = operand->thread_base == THREAD_BASE_GS_32;

		based.op = is_narrow ? OP_THREAD_BASE_32 : OP_THREAD_BASE;
		builder_compute(builder, is_narrow ? &type_u32 : &type_u64, based);
	}
	if (operand->kind == OPERAND_MEMORY)
		step.op = OP_LOAD;
	else if (type->size == 8 && step.b == REGISTER_ZERO && !step.immediate)
		return (struct value){ type, step.a };
	return builder_compute(builder, type, step);
}

struct value builder_argument(struct builder *builder, size_t index, uint8_t reg)
{
	const struct argument *argument = &builder->site->arguments[index];
	struct value bits;

	if (argument->location)
		return compile_location_bytes(builder, argument->location, 0, argument->type, reg);
	bits = builder_operand(builder, &argument->operand, reg);
	if (argument->type->kind == TYPE_FLOAT)
		return (struct value){ argument->type, bits.reg };
	return builder_convert(builder, bits, argument->type, reg);
}

uint16_t read_mode_of(const struct type *character)
{
	return character->size == 4 ? READ_UTF32 : character->size == 2 ? READ_UTF16 : 0;
}

struct step builder_read(const struct builder *builder, uint8_t address, uint8_t size,
			 uint16_t mode, uint8_t reg)
{
	return (struct step){ .op = OP_READ,
			      .result = reg,
			      .a = address,
			      .b = size,
			      .read_mode = mode,
			      .immediate = builder->string_max };
}

static struct step read_array(struct builder *builder, const struct type *array,
			      struct value operand, uint8_t reg)
{
	uint16_t mode = array->target->kind == TYPE_CHARACTER ? READ_TO_NUL : 0;

	if (array->kind == TYPE_ARRAY)
		return builder_read(builder, operand.reg,
				    builder_number(builder, array->count, reg + 1), mode, reg);
	// A __data_loc has the length in its upper half, and an offset in the record in its lower.
	builder_compute(builder, &type_u64, step_on(OP_SHIFT_RIGHT, reg + 1, operand.reg, 16));
	builder_convert(builder, operand, &type_u16, reg);
	builder_add(builder, (struct step){ .op = OP_SUM,
					    .result = reg,
					    .a = reg,
					    .b = TRACEPOINT_RECORD_REGISTER });
	return builder_read(builder, reg, reg + 1, mode, reg);
}

static struct step read_counted_text(struct builder *builder, const struct type *text,
				     struct value operand, uint8_t reg)
{
	const struct site *site = builder->site;
	uint8_t address = builder_convert(builder, operand, &type_void_pointer, reg).reg;
	uint16_t mode = read_mode_of(text->target);
	uint8_t count = reg + 1;

	if (text->length_index < site->argument_count &&
	    site->arguments[text->length_index].type->kind != TYPE_COUNTED_TEXT)
		count = builder_argument(builder, text->length_index, reg + 1).reg;
	else
		builder_add(builder, (struct step){ .op = OP_UNKNOWN, .result = count });
	return builder_read(builder, address, builder_bytes_in(builder, count, mode, reg + 1), mode,
			    reg);
}

struct step builder_text_argument(struct builder *builder, size_t index, uint8_t reg)
{
	const struct argument *argument = &builder->site->arguments[index];
	struct value operand = builder_operand(builder, &argument->operand, reg);

	return argument->type->kind == TYPE_COUNTED_TEXT
		       ? read_counted_text(builder, argument->type, operand, reg)
		       : read_array(builder, argument->type, operand, reg);
}
