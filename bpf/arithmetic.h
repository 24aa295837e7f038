// The integer operations of a plan. They are plain C, for BPF and for user space alike.
#pragma once

#include "bpf/step.h"

#define ALWAYS_INLINE inline __attribute__((always_inline))

struct number {
	__u64 value;
	__u8 is_unknown;
};

// Cuts a result to the width of the step's type, and extends it to 64 bits again.
static ALWAYS_INLINE __u64 step_narrow(const struct step *step, __u64 value)
{
	__u64 unused = step->unused_bits & 63;

	value <<= unused;
	return step->flags & STEP_SIGNED ? (__u64)((__s64)value >> unused) : value >> unused;
}

// The result of an OP_SUM, or the address of an OP_LOAD.
static ALWAYS_INLINE __u64 step_sum(const struct step *step, __u64 a, __u64 b)
{
	return a + (b << (step->shift & 63)) + step->immediate;
}

static ALWAYS_INLINE __u64 step_load_size(const struct step *step)
{
	return 8 - (step->unused_bits / 8 & 7);
}

// BPF has only unsigned division before Linux 6.6.
static ALWAYS_INLINE __u64 step_divide(const struct step *step, __u64 a, __u64 b)
{
	__u64 sign_of_a = step->flags & STEP_SIGNED ? (__u64)((__s64)a >> 63) : 0;
	__u64 sign_of_b = step->flags & STEP_SIGNED ? (__u64)((__s64)b >> 63) : 0;
	__u64 sign = sign_of_a ^ sign_of_b;
	__u64 quotient = ((a ^ sign_of_a) - sign_of_a) / ((b ^ sign_of_b) - sign_of_b);

	quotient = (quotient ^ sign) - sign;
	return step->op == OP_DIVIDE ? quotient : a - quotient * b;
}

static ALWAYS_INLINE __u64 step_compare(const struct step *step, __u64 a, __u64 b)
{
	__u64 bias = (__u64)(step->flags & STEP_SIGNED) << 63;

	a ^= bias;
	b ^= bias;
	switch (step->op) {
	case OP_EQUAL:
		return a == b;
	case OP_UNEQUAL:
		return a != b;
	case OP_LESS:
		return a < b;
	case OP_LESS_OR_EQUAL:
		return a <= b;
	case OP_GREATER:
		return a > b;
	default:
		return a >= b;
	}
}

// One known side can decide && or ||, whatever the other is.
static ALWAYS_INLINE struct number step_logic(const struct step *step, struct number a,
					      struct number b)
{
	__u64 decisive = step->op == OP_LOR;

	if ((!a.is_unknown && !!a.value == decisive) || (!b.is_unknown && !!b.value == decisive))
		return (struct number){ decisive, 0 };
	return (struct number){ !decisive, a.is_unknown | b.is_unknown };
}

static ALWAYS_INLINE struct number step_arithmetic(const struct step *step, struct number a,
						   struct number b)
{
	__u64 count_mask = step->unused_bits ? 31 : 63;

	b.value += step->immediate;
	switch (step->op) {
	case OP_LAND:
	case OP_LOR:
		return step_logic(step, a, b);
	case OP_SUBTRACT:
		a.value -= b.value;
		break;
	case OP_MULTIPLY:
		a.value *= b.value;
		break;
	case OP_DIVIDE:
	case OP_REMAINDER:
		if (!b.value)
			return (struct number){ 0, 1 };
		a.value = step_divide(step, a.value, b.value);
		break;
	case OP_AND:
		a.value &= b.value;
		break;
	case OP_OR:
		a.value |= b.value;
		break;
	case OP_XOR:
		a.value ^= b.value;
		break;
	case OP_SHIFT_LEFT:
		a.value <<= b.value & count_mask;
		break;
	case OP_SHIFT_RIGHT:
		b.value &= count_mask;
		a.value = step->flags & STEP_SIGNED ? (__u64)((__s64)a.value >> b.value)
						    : a.value >> b.value;
		break;
	case OP_LEAST:
		a.value = (__s64)a.value < (__s64)b.value ? a.value : b.value;
		break;
	default:
		a.value = step_compare(step, a.value, b.value);
	}
	a.is_unknown |= b.is_unknown;
	return a;
}
