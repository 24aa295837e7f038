#include "plan/compile_real.h"

#define TOP_BIT (1ULL << 63)

struct format {
	int width, fraction_bits, bias;
};

// A number in three registers: mantissa * 2^exponent, and negative if the sign is 1. The lowest bit
// of a mantissa is set if any bits below it have been dropped, so that it rounds rightly.
struct real {
	uint8_t sign, exponent, mantissa;
};

struct writer {
	struct builder *builder;
	uint8_t x, y, z; // registers for anything
};

static struct format format_of(const struct type *type)
{
	return type->size == sizeof(float) ? (struct format){ 32, 23, 127 }
					   : (struct format){ 64, 52, 1023 };
}

static uint64_t infinity_of(struct format format)
{
	return (2ULL * format.bias + 1) << format.fraction_bits;
}

static uint64_t low_bits(int count)
{
	return (1ULL << count) - 1;
}

// result = a OP (b + immediate). Only OP_LEAST takes its operands as signed.
static void put(const struct writer *writer, uint8_t result, uint8_t a, enum step_op op, uint8_t b,
		uint64_t immediate)
{
	builder_add(writer->builder,
		    (struct step){
			    .op = op, .result = result, .a = a, .b = b, .immediate = immediate });
}

// result = a OP constant
static void with(const struct writer *writer, uint8_t result, uint8_t a, enum step_op op,
		 uint64_t constant)
{
	put(writer, result, a, op, REGISTER_ZERO, constant);
}

// result = result OP b
static void update(const struct writer *writer, uint8_t result, enum step_op op, uint8_t b)
{
	put(writer, result, result, op, b, 0);
}

// result += b << shift
static void add_shifted(const struct writer *writer, uint8_t result, uint8_t b, int shift)
{
	builder_add(writer->builder,
		    (struct step){
			    .op = OP_SUM, .result = result, .a = result, .b = b, .shift = shift });
}

// Negates `value` if the register `sign` is 1. It uses x.
static void apply_sign(const struct writer *writer, uint8_t value, uint8_t sign)
{
	with(writer, writer->x, sign, OP_MULTIPLY, -2);
	put(writer, value, value, OP_MULTIPLY, writer->x, 1);
}

// Moves the mantissa's highest bit to the top, where it mostly is already.
static void normalize(const struct writer *writer, struct real real)
{
	step_list *steps = writer->builder->steps;
	size_t skip;

	with(writer, writer->x, real.mantissa, OP_AND, TOP_BIT);
	with(writer, writer->x, writer->x, OP_SKIP_IF_TRUE, 0);
	skip = steps->count;
	for (int shift = 32; shift; shift /= 2) {
		with(writer, writer->x, real.mantissa, OP_LESS, 1ULL << (64 - shift));
		with(writer, writer->x, writer->x, OP_MULTIPLY, shift);
		update(writer, real.mantissa, OP_SHIFT_LEFT, writer->x);
		update(writer, real.exponent, OP_SUBTRACT, writer->x);
	}
	steps->items[skip - 1].skip_count = steps->count - skip;
}

// Leaves in y whether the number is finite. `bits` may be the register of the sign.
static void unpack(const struct writer *writer, struct real real, uint8_t bits,
		   struct format format)
{
	const uint64_t exponent_max = 2 * format.bias + 1;

	with(writer, real.exponent, bits, OP_SHIFT_RIGHT, format.fraction_bits);
	with(writer, real.exponent, real.exponent, OP_AND, exponent_max);
	with(writer, real.mantissa, bits, OP_AND, low_bits(format.fraction_bits));
	with(writer, real.sign, bits, OP_AND, 1ULL << (format.width - 1));
	with(writer, real.sign, real.sign, OP_UNEQUAL, 0);
	with(writer, writer->y, real.exponent, OP_UNEQUAL, exponent_max);
	// All but the smallest numbers have a leading 1 that is not stored.
	with(writer, writer->x, real.exponent, OP_UNEQUAL, 0);
	add_shifted(writer, real.mantissa, writer->x, format.fraction_bits);
	with(writer, real.mantissa, real.mantissa, OP_SHIFT_LEFT, 63 - format.fraction_bits);
	put(writer, real.exponent, real.exponent, OP_SUBTRACT, writer->x, format.bias + 62);
}

static void unpack_finite(const struct writer *writer, struct real real, uint8_t bits,
			  struct format format)
{
	unpack(writer, real, bits, format);
	update(writer, real.mantissa, OP_DIVIDE, writer->y);
	normalize(writer, real);
}

// Rounds to the nearest, and to the even one of two that are as near. The result is in the register
// of the sign.
static void pack(const struct writer *writer, struct real real, struct format format)
{
	const uint8_t x = writer->x, dropped = writer->y, field = real.exponent,
		      mantissa = real.mantissa;

	normalize(writer, real);
	// The leading 1 adds one to the exponent's field. The smallest numbers drop more bits.
	with(writer, field, field, OP_SUM, format.bias + 62);
	with(writer, x, field, OP_LEAST, 0);
	update(writer, field, OP_SUBTRACT, x);
	put(writer, dropped, REGISTER_ZERO, OP_SUBTRACT, x, format.fraction_bits - 63);
	with(writer, x, dropped, OP_LESS_OR_EQUAL, 64);
	update(writer, mantissa, OP_MULTIPLY, x);
	with(writer, field, field, OP_LEAST, 2ULL * format.bias);
	with(writer, x, mantissa, OP_UNEQUAL, 0);
	update(writer, field, OP_MULTIPLY, x);
	// Shift counts are taken modulo 64.
	put(writer, x, REGISTER_ZERO, OP_SUBTRACT, dropped, 0);
	put(writer, x, mantissa, OP_SHIFT_LEFT, x, 0);
	with(writer, mantissa, mantissa, OP_SHIFT_RIGHT, 1);
	put(writer, mantissa, mantissa, OP_SHIFT_RIGHT, dropped, -1);
	with(writer, dropped, mantissa, OP_AND, 1);
	update(writer, x, OP_OR, dropped);
	with(writer, x, x, OP_GREATER, TOP_BIT);
	// One less cannot reach the top bit, so the signed minimum makes an overflow infinite.
	put(writer, mantissa, mantissa, OP_SUM, x, -1);
	add_shifted(writer, mantissa, field, format.fraction_bits);
	with(writer, mantissa, mantissa, OP_LEAST, infinity_of(format) - 1);
	with(writer, real.sign, real.sign, OP_SHIFT_LEFT, format.width - 1);
	put(writer, real.sign, real.sign, OP_SUM, mantissa, 1);
}

static void from_integer(const struct writer *writer, struct real real, struct value integer)
{
	with(writer, real.mantissa, integer.reg, OP_SUM, 0);
	with(writer, real.sign, real.mantissa, OP_GREATER,
	     integer.type->is_signed ? INT64_MAX : UINT64_MAX);
	apply_sign(writer, real.mantissa, real.sign);
	with(writer, real.exponent, REGISTER_ZERO, OP_SUM, 0);
}

// A number that the type cannot hold is unknown.
static void to_integer(const struct writer *writer, struct real real, const struct type *type)
{
	int bits = 8 * type_size(type, writer->builder->site->pointer_size);
	const uint8_t x = writer->x, y = writer->y;

	put(writer, y, REGISTER_ZERO, OP_SUBTRACT, real.exponent, 0);
	with(writer, x, y, OP_LESS, TOP_BIT);
	update(writer, real.mantissa, OP_DIVIDE, x);
	with(writer, x, y, OP_LESS, 64);
	update(writer, real.mantissa, OP_MULTIPLY, x);
	update(writer, real.mantissa, OP_SHIFT_RIGHT, y);
	// The largest magnitude is one more for a negative number, or 0 if the type has none.
	with(writer, y, real.sign, OP_MULTIPLY, type->is_signed ? 1 : -(UINT64_MAX >> (64 - bits)));
	put(writer, x, real.mantissa, OP_LESS_OR_EQUAL, y,
	    UINT64_MAX >> (64 - bits + type->is_signed));
	update(writer, real.mantissa, OP_DIVIDE, x);
	apply_sign(writer, real.mantissa, real.sign);
	with(writer, real.sign, real.mantissa, OP_SUM, 0);
}

static void change_format(const struct writer *writer, struct real real, uint8_t bits,
			  struct format from, struct format to)
{
	enum { BEYOND_ANY_EXPONENT = 12 };

	with(writer, writer->z, bits, OP_AND, low_bits(from.width - 1));
	with(writer, writer->z, writer->z, OP_GREATER, infinity_of(from));
	unpack(writer, real, bits, from);
	with(writer, writer->y, writer->y, OP_EQUAL, 0);
	add_shifted(writer, real.exponent, writer->y, BEYOND_ANY_EXPONENT);
	pack(writer, real, to);
	// A NaN has become an infinity by now.
	add_shifted(writer, real.sign, writer->z, to.fraction_bits - 1);
}

struct value compile_real_cast(struct builder *builder, const struct typed_node *node, uint8_t reg)
{
	const struct writer writer = { builder, reg + 3, reg + 4, reg + 5 };
	const struct real real = { reg, reg + 1, reg + 2 };
	struct value from = compile_number(builder, node->left, reg);

	if (from.type->kind != TYPE_FLOAT) {
		from_integer(&writer, real, from);
		pack(&writer, real, format_of(node->type));
	} else if (node->type->kind != TYPE_FLOAT) {
		unpack_finite(&writer, real, from.reg, format_of(from.type));
		to_integer(&writer, real, node->type);
	} else {
		change_format(&writer, real, from.reg, format_of(from.type), format_of(node->type));
	}
	return (struct value){ node->type, reg };
}

// Makes the mantissa a signed multiple of 2^z, with room for a carry.
static void align(const struct writer *writer, struct real real)
{
	const uint8_t x = writer->x, y = writer->y;

	with(writer, real.mantissa, real.mantissa, OP_SHIFT_RIGHT, 2);
	put(writer, y, writer->z, OP_SUBTRACT, real.exponent, 0);
	with(writer, y, y, OP_LEAST, 63);
	put(writer, x, real.mantissa, OP_SHIFT_RIGHT, y, 0);
	put(writer, y, x, OP_SHIFT_LEFT, y, 0);
	update(writer, real.mantissa, OP_UNEQUAL, y);
	update(writer, real.mantissa, OP_OR, x);
	apply_sign(writer, real.mantissa, real.sign);
}

// These three leave their result in a.
static void add(const struct writer *writer, struct real a, struct real b)
{
	put(writer, writer->x, a.exponent, OP_LEAST, b.exponent, 0);
	put(writer, writer->z, a.exponent, OP_SUM, b.exponent, 0);
	update(writer, writer->z, OP_SUBTRACT, writer->x);
	align(writer, a);
	align(writer, b);
	with(writer, a.exponent, writer->z, OP_SUM, 2);
	update(writer, a.mantissa, OP_SUM, b.mantissa);
	with(writer, writer->y, a.mantissa, OP_SHIFT_RIGHT, 63);
	apply_sign(writer, a.mantissa, writer->y);
	// The sum of two negative zeros is negative too.
	update(writer, a.sign, OP_AND, b.sign);
	update(writer, a.sign, OP_OR, writer->y);
}

// The product of two 53-bit mantissas is made of those of their halves.
static void multiply(const struct writer *writer, struct real a, struct real b)
{
	enum { UNUSED = 11, HALF = 26, GAINED = 10 };
	const uint8_t x = writer->x, y = writer->y, middle = writer->z;

	update(writer, a.sign, OP_XOR, b.sign);
	put(writer, a.exponent, a.exponent, OP_SUM, b.exponent, 2 * (UNUSED + HALF) - GAINED);
	with(writer, x, a.mantissa, OP_SHIFT_RIGHT, UNUSED);
	with(writer, x, x, OP_AND, low_bits(HALF));
	with(writer, y, b.mantissa, OP_SHIFT_RIGHT, UNUSED);
	with(writer, y, y, OP_AND, low_bits(HALF));
	with(writer, a.mantissa, a.mantissa, OP_SHIFT_RIGHT, UNUSED + HALF);
	with(writer, b.mantissa, b.mantissa, OP_SHIFT_RIGHT, UNUSED + HALF);
	put(writer, middle, x, OP_MULTIPLY, b.mantissa, 0);
	update(writer, x, OP_MULTIPLY, y);
	update(writer, y, OP_MULTIPLY, a.mantissa);
	update(writer, middle, OP_SUM, y);
	with(writer, y, x, OP_SHIFT_RIGHT, HALF);
	update(writer, middle, OP_SUM, y);
	update(writer, a.mantissa, OP_MULTIPLY, b.mantissa);
	with(writer, a.mantissa, a.mantissa, OP_SHIFT_LEFT, GAINED);
	with(writer, y, middle, OP_SHIFT_RIGHT, HALF - GAINED);
	update(writer, a.mantissa, OP_SUM, y);
	with(writer, x, x, OP_AND, low_bits(HALF));
	with(writer, middle, middle, OP_AND, low_bits(HALF - GAINED));
	update(writer, x, OP_LOR, middle);
	update(writer, a.mantissa, OP_OR, x);
}

// Long division, with as many bits in a round as a 53-bit remainder leaves room for.
static void divide(const struct writer *writer, struct real a, struct real b)
{
	enum { UNUSED = 11, ROUNDS = 6, GAINED = 10 };
	const uint8_t rest = writer->y;

	update(writer, a.sign, OP_XOR, b.sign);
	put(writer, a.exponent, a.exponent, OP_SUBTRACT, b.exponent, (uint64_t)ROUNDS * GAINED);
	with(writer, rest, a.mantissa, OP_SHIFT_RIGHT, UNUSED);
	with(writer, b.mantissa, b.mantissa, OP_SHIFT_RIGHT, UNUSED);
	with(writer, a.mantissa, REGISTER_ZERO, OP_SUM, 0);
	for (int round = 1; round <= ROUNDS; round++) {
		with(writer, rest, rest, OP_SHIFT_LEFT, GAINED);
		put(writer, writer->x, rest, OP_DIVIDE, b.mantissa, 0);
		update(writer, rest, OP_REMAINDER, b.mantissa);
		add_shifted(writer, a.mantissa, writer->x, (ROUNDS - round) * GAINED);
	}
	with(writer, rest, rest, OP_UNEQUAL, 0);
	update(writer, a.mantissa, OP_OR, rest);
}

// Makes an unsigned integer that is ordered as the numbers are, with both zeros alike. It also
// clears z for a NaN.
static void put_rank(const struct writer *writer, uint8_t rank, uint8_t bits, struct format format)
{
	with(writer, writer->y, bits, OP_AND, 1ULL << (format.width - 1));
	with(writer, writer->y, writer->y, OP_UNEQUAL, 0);
	with(writer, rank, bits, OP_AND, low_bits(format.width - 1));
	with(writer, writer->x, rank, OP_LESS_OR_EQUAL, infinity_of(format));
	update(writer, writer->z, OP_AND, writer->x);
	apply_sign(writer, rank, writer->y);
	with(writer, rank, rank, OP_XOR, TOP_BIT);
}

// A NaN is unequal to everything.
static void compare(const struct writer *writer, enum step_op op, uint8_t reg,
		    const uint8_t operands[2], struct format format)
{
	with(writer, writer->z, REGISTER_ZERO, OP_SUM, 1);
	put_rank(writer, reg + 1, operands[1], format);
	put_rank(writer, reg, operands[0], format);
	update(writer, reg, op == OP_UNEQUAL ? OP_EQUAL : op, reg + 1);
	update(writer, reg, OP_AND, writer->z);
	if (op == OP_UNEQUAL)
		with(writer, reg, reg, OP_XOR, 1);
}

struct value compile_real_arithmetic(struct builder *builder, const struct typed_node *node,
				     uint8_t reg)
{
	const struct writer writer = { builder, reg + 6, reg + 7, reg + 8 };
	const struct real a = { reg, reg + 1, reg + 2 }, b = { reg + 3, reg + 4, reg + 5 };
	const struct format format = format_of(node->left->type);
	uint8_t operands[2];

	operands[0] = compile_number(builder, node->left, reg).reg;
	operands[1] = compile_number(builder, node->right, reg + 1).reg;
	if (node->type->kind != TYPE_FLOAT) {
		compare(&writer, node->op, reg, operands, format);
		return (struct value){ node->type, reg };
	}
	unpack_finite(&writer, b, operands[1], format);
	unpack_finite(&writer, a, operands[0], format);
	if (node->op == OP_SUBTRACT)
		with(&writer, b.sign, b.sign, OP_XOR, 1);
	(node->op == OP_MULTIPLY ? multiply : node->op == OP_DIVIDE ? divide : add)(&writer, a, b);
	pack(&writer, a, format);
	return (struct value){ node->type, reg };
}
