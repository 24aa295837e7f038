#include "plan/builder.h"

#include <string.h>

static const struct type word = { .size = 8 };

struct step *builder_add(struct builder *builder, struct step step)
{
	return vec_push(builder->steps, step);
}

uint8_t builder_size_of(const struct builder *builder, struct type type)
{
	return type.pointer_depth || !type.size ? builder->site->pointer_size : type.size;
}

struct value builder_compute(struct builder *builder, struct type type, struct step step)
{
	step.unused_bits = 64 - 8 * builder_size_of(builder, type);
	step.flags |= type.is_signed && !type.pointer_depth ? STEP_SIGNED : 0;
	builder_add(builder, step);
	return (struct value){ VALUE_INTEGER, type, step.result };
}

struct value builder_text(struct builder *builder, enum value_kind kind, struct step step)
{
	step.flags |= builder->text_flags;
	builder_add(builder, step);
	return (struct value){ .kind = kind, .place = step.result };
}

static struct step copy_step(uint8_t result, uint8_t from)
{
	return (struct step){ .op = OP_SUM, .result = result, .a = from, .b = REGISTER_ZERO };
}

struct value builder_read(struct builder *builder, enum value_kind kind, struct step step,
			  uint8_t size)
{
	step.b = size;
	if (step.op == OP_READ)
		step.immediate = builder->string_max;
	return builder_text(builder, kind, step);
}

uint8_t builder_number(struct builder *builder, uint64_t number, uint8_t place)
{
	struct step step = copy_step(place, REGISTER_ZERO);

	step.immediate = number;
	return builder_compute(builder, word, step).place;
}

uint8_t builder_bytes_in(struct builder *builder, uint8_t count, uint16_t mode, uint8_t place)
{
	struct step step = { .op = OP_SUM, .result = place, .a = REGISTER_ZERO, .b = count };

	step.shift = mode & READ_UTF32 ? 2 : mode & READ_UTF16 ? 1 : 0;
	return step.shift ? builder_compute(builder, word, step).place : count;
}

struct value builder_convert(struct builder *builder, struct value value, struct type type,
			     uint8_t place)
{
	uint8_t from = builder_size_of(builder, value.type), to = builder_size_of(builder, type);
	bool was_signed = value.type.is_signed && !value.type.pointer_depth;
	bool is_signed = type.is_signed && !type.pointer_depth;

	if (to == 8 || (to >= from && was_signed == is_signed) || (to > from && !was_signed))
		return (struct value){ VALUE_INTEGER, type, value.place };
	return builder_compute(builder, type, copy_step(place, value.place));
}

int builder_constant(struct builder *builder, const void *bytes, size_t size)
{
	struct constants *pool = builder->constants;
	const uint8_t *known = memmem(pool->bytes, pool->size, bytes, size);

	if (known)
		return (int)(known - pool->bytes);
	if (size > sizeof pool->bytes - pool->size)
		return -1;
	memcpy(pool->bytes + pool->size, bytes, size);
	pool->size += size;
	return (int)(pool->size - size);
}

// `needed` is how many of the register's bytes can reach the result.
static uint8_t part_of_register(struct builder *builder, struct operand_register part,
				uint8_t needed, uint8_t place)
{
	uint8_t from = part.number;

	if (part.number == REGISTER_NONE)
		return REGISTER_ZERO;
	if (!part.first_byte && part.size >= needed)
		return from;
	return builder_compute(builder,
			       (struct type){ .size = part.size, .is_signed = part.is_signed },
			       (struct step){ .op = OP_SHIFT_RIGHT,
					      .result = place,
					      .a = from,
					      .b = REGISTER_ZERO,
					      .immediate = 8 * part.first_byte })
		.place;
}

// The step for an operand's sum, after any that it needs first.
static struct step sum_of(struct builder *builder, const struct operand *operand, uint8_t needed,
			  uint8_t place)
{
	struct step sum = { .op = OP_SUM,
			    .result = place,
			    .shift = operand->scale_shift,
			    .immediate = operand->displacement };

	sum.a = part_of_register(builder, operand->base, needed, place);
	sum.b = part_of_register(builder, operand->index, needed, place + 1);
	if (!operand->adds_load_bias)
		return sum;
	// The instruction pointer is at the site, so it tells where the file is loaded.
	sum.immediate -= builder->site->address;
	if (sum.a != REGISTER_ZERO)
		builder_add(builder,
			    (struct step){
				    .op = OP_SUM, .result = place, .a = sum.a, .b = MACHINE_IP });
	sum.a = sum.a == REGISTER_ZERO ? MACHINE_IP : place;
	return sum;
}

struct value builder_operand(struct builder *builder, const struct operand *operand, uint8_t place)
{
	struct type type = { .size = operand->size, .is_signed = operand->is_signed };
	bool is_address = operand->kind == OPERAND_MEMORY || operand->thread_base;
	struct type address = { .size = operand->address_size };
	struct step step = copy_step(place, REGISTER_ZERO);

	if (operand->kind == OPERAND_UNREADABLE) {
		step.op = OP_UNKNOWN;
		return builder_compute(builder, type, step);
	}
	step = sum_of(builder, operand, is_address ? address.size : type.size, place);
	if (is_address && (address.size < 8 || operand->thread_base)) {
		builder_compute(builder, address, step);
		step = copy_step(place, place);
	}
	if (operand->thread_base) {
		struct step based = step;
		bool is_narrow = operand->thread_base == THREAD_BASE_GS_32;

		based.op = is_narrow ? OP_THREAD_BASE_32 : OP_THREAD_BASE;
		builder_compute(builder, (struct type){ .size = is_narrow ? 4 : 8 }, based);
	}
	if (operand->kind == OPERAND_MEMORY)
		step.op = OP_LOAD;
	else if (type.size == 8 && step.b == REGISTER_ZERO && !step.immediate)
		return (struct value){ VALUE_INTEGER, type, step.a };
	return builder_compute(builder, type, step);
}

static struct value fetch_array(struct builder *builder, const struct argument *argument,
				struct value fetched, uint8_t place)
{
	bool is_string =
		argument->shape == SHAPE_CHAR_ARRAY || argument->shape == SHAPE_LOCATED_STRING;
	struct step read = { .op = OP_READ,
			     .result = place,
			     .a = fetched.place,
			     .read_mode = is_string ? READ_TO_NUL : 0 };

	if (argument->array_size) {
		builder_number(builder, argument->array_size, place + 1);
	} else {
		builder_compute(builder, word,
				(struct step){ .op = OP_SHIFT_RIGHT,
					       .result = place + 1,
					       .a = fetched.place,
					       .b = REGISTER_ZERO,
					       .immediate = 16 });
		builder_convert(builder, fetched, (struct type){ .size = 2 }, place);
		builder_add(builder,
			    (struct step){ .op = OP_SUM, .result = place, .a = place, .b = 0 });
	}
	return builder_read(builder, is_string ? VALUE_STRING : VALUE_BYTES, read, place + 1);
}

static struct value fetch_counted_string(struct builder *builder, const struct parameter *parameter,
					 struct value pointer, uint8_t place)
{
	struct step read = { .op = OP_READ,
			     .result = place,
			     .a = pointer.place,
			     .read_mode = parameter->char_size };
	const struct argument *length = &builder->site->arguments[parameter->length_index];
	uint8_t count = place + 1;

	if (parameter->length_index < builder->site->argument_count &&
	    length->parameter.kind != PARAMETER_COUNTED_STRING)
		count = builder_argument(builder, parameter->length_index, place + 1).place;
	else
		builder_add(builder, (struct step){ .op = OP_UNKNOWN, .result = place + 1 });
	return builder_read(builder, VALUE_STRING, read,
			    builder_bytes_in(builder, count, read.read_mode, place + 1));
}

struct value builder_argument(struct builder *builder, size_t index, uint8_t place)
{
	const struct argument *argument = &builder->site->arguments[index];
	const struct parameter *parameter = &argument->parameter;
	struct value value = builder_operand(builder, &argument->operand, place);
	struct type pointer = { .size = parameter->char_size ?: 1,
				.pointer_depth = 1,
				.is_signed = true };

	if (argument->shape != SHAPE_SCALAR)
		return fetch_array(builder, argument, value, place);
	if (argument->operand.is_float || parameter->kind == PARAMETER_FLOAT) {
		value.kind = value.type.size >= 4 ? VALUE_FLOAT : VALUE_INTEGER;
		return value;
	}
	if (parameter->kind == PARAMETER_UNKNOWN) {
		if (value.type.size == builder->site->pointer_size)
			value.kind = VALUE_UNDECLARED;
		return value;
	}
	if (parameter->kind == PARAMETER_INTEGER)
		return builder_convert(
			builder, value,
			(struct type){ .size = parameter->size, .is_signed = parameter->is_signed },
			place);
	pointer.is_void = parameter->kind == PARAMETER_POINTER;
	pointer.is_char = !pointer.is_void;
	value = builder_convert(builder, value, pointer, place);
	return parameter->kind == PARAMETER_COUNTED_STRING
		       ? fetch_counted_string(builder, parameter, value, place)
		       : value;
}
