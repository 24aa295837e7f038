// The type graph. Signatures, debug data, tracepoint formats, casts and literals all describe their
// values with its nodes. A node never changes once it is made, so any thread may read it. Only the
// members of a struct are filled in later; see composite.h. Typedefs and qualifiers have no nodes.
#pragma once

#include "common/memory.h"

#include <stdint.h>

enum type_kind {
	TYPE_VOID,
	TYPE_BOOL,
	TYPE_INTEGER,
	TYPE_CHARACTER, // an integer that is a code unit of text, such as char or char16_t
	TYPE_FLOAT,
	TYPE_POINTER,
	TYPE_STRUCT, // or a class or a union; the node is the start of a struct composite
	TYPE_OPAQUE, // it takes room, but has no value that can be shown, as a long double

	// These stand for a run of bytes.
	TYPE_ARRAY,	    // as an argument, the operand is its address
	TYPE_DYNAMIC_ARRAY, // the operand is a tracepoint's __data_loc: a length and an offset
	TYPE_COUNTED_TEXT,  // a pointer to characters, whose number is in another argument

	// What an expression makes of such a run, once it is copied into the record.
	TYPE_STRING,
	TYPE_BYTES,

	// Nothing says what it is. As a value, it is an unsigned integer that may be a pointer.
	TYPE_UNDECLARED,
	// An argument that a site does not have. Its value is unknown, and any operator takes it.
	TYPE_ABSENT,
};

// The size of long, size_t and pointers, which depends on the traced program.
enum { POINTER_SIZED = 0 };

struct type {
	enum type_kind kind;
	uint8_t size; // of a number, a pointer or a TYPE_OPAQUE, in bytes, or POINTER_SIZED
	bool is_signed;
	bool is_reference;	   // a TYPE_POINTER that stands for its target, as in C++
	const struct type *target; // what a pointer points to, or the element of an array or a text
	const struct enumeration *enumeration; // names the values of an integer; or NULL
	union {
		uint32_t count;	      // TYPE_ARRAY: of its elements; 0 if that is not known
		uint8_t length_index; // TYPE_COUNTED_TEXT: the argument that holds its length
	};
};

struct enumerator {
	const char *name;
	uint64_t value;		 // a negative one is extended to 64 bits
	const struct type *type; // that it has as a constant in an expression
};

// An enum or a flag set; see enumeration.h. Its size and sign are the compiler's choice, so it
// brings a node for each.
struct enumeration {
	struct type unsized; // a TYPE_UNDECLARED, for a declaration that leaves them to the operand
	struct type sized[5][2];
	const struct type
		*stored;  // the one of those that it has in memory, or NULL if that is unknown
	const char *name; // as a declaration writes it, such as "enum op" or "op_t"; or NULL
	bool is_flag_set, has_negative;
	uint64_t largest;
	size_t text_max; // no value is spelled with more bytes
	size_t count;
	struct enumerator enumerators[]; // in the order of their values
};

// These nodes, and those of type_integer, last for ever.
extern const struct type type_void, type_bool, type_float, type_double, type_void_pointer;
extern const struct type type_char, type_char8, type_char16, type_char32, type_wchar;
extern const struct type type_s8, type_s16, type_s32, type_s64, type_long;
extern const struct type type_u8, type_u16, type_u32, type_u64, type_unsigned_long;
extern const struct type type_long_double, type_int128, type_function;
extern const struct type type_string, type_bytes, type_undeclared, type_absent;

// `size` is 1, 2, 4, 8 or POINTER_SIZED.
const struct type *type_integer(uint8_t size, bool is_signed);

// Owns all other nodes. They may point to each other freely, as they are freed together.
typedef VEC(struct type *) type_pool;

const struct type *type_add(type_pool *pool, struct type type);
const struct type *type_pointer_to(type_pool *pool, const struct type *target);
const struct type *type_array_of(type_pool *pool, const struct type *element, uint32_t count);
void type_pool_free(type_pool *pool);

// Not for a struct or an array; see type_measure in composite.h.
static inline uint8_t type_size(const struct type *type, uint8_t pointer_size)
{
	return type->size == POINTER_SIZED ? pointer_size : type->size;
}

// Whether it is one of C's integer types, which include bool and the characters.
static inline bool type_is_integer(const struct type *type)
{
	return type->kind == TYPE_INTEGER || type->kind == TYPE_BOOL ||
	       type->kind == TYPE_CHARACTER;
}

static inline bool type_is_one_byte(const struct type *type)
{
	return type_is_integer(type) && type->size == 1;
}

// Whether it points to text that ends with a NUL.
static inline bool type_is_c_string(const struct type *type)
{
	return type->kind == TYPE_POINTER && type->target->kind == TYPE_CHARACTER;
}

// Whether its values are in the record, and not in a register.
static inline bool type_is_text(const struct type *type)
{
	return type->kind == TYPE_STRING || type->kind == TYPE_BYTES;
}
