#include "query/type.h"

#include "query/composite.h"

#include <limits.h>

#define NUMBER(its_kind, bytes, has_sign)                                    \
	{                                                                    \
		.kind = (its_kind), .size = (bytes), .is_signed = (has_sign) \
	}

// As in GNU C, a pointer to void steps by bytes.
const struct type type_void = { .kind = TYPE_VOID, .size = 1 };
const struct type type_void_pointer = { .kind = TYPE_POINTER, .target = &type_void };

const struct type type_bool = NUMBER(TYPE_BOOL, 1, false);
const struct type type_float = NUMBER(TYPE_FLOAT, 4, false);
const struct type type_double = NUMBER(TYPE_FLOAT, 8, false);

const struct type type_long_double = NUMBER(TYPE_OPAQUE, 16, true);
const struct type type_int128 = NUMBER(TYPE_OPAQUE, 16, true);
const struct type type_function = NUMBER(TYPE_OPAQUE, 1, false);

const struct type type_char = NUMBER(TYPE_CHARACTER, 1, CHAR_MIN < 0);
const struct type type_char8 = NUMBER(TYPE_CHARACTER, 1, false);
const struct type type_char16 = NUMBER(TYPE_CHARACTER, 2, false);
const struct type type_char32 = NUMBER(TYPE_CHARACTER, 4, false);
const struct type type_wchar = NUMBER(TYPE_CHARACTER, 4, WCHAR_MIN < 0);

const struct type type_s8 = NUMBER(TYPE_INTEGER, 1, true);
const struct type type_s16 = NUMBER(TYPE_INTEGER, 2, true);
const struct type type_s32 = NUMBER(TYPE_INTEGER, 4, true);
const struct type type_s64 = NUMBER(TYPE_INTEGER, 8, true);
const struct type type_long = NUMBER(TYPE_INTEGER, POINTER_SIZED, true);
const struct type type_u8 = NUMBER(TYPE_INTEGER, 1, false);
const struct type type_u16 = NUMBER(TYPE_INTEGER, 2, false);
const struct type type_u32 = NUMBER(TYPE_INTEGER, 4, false);
const struct type type_u64 = NUMBER(TYPE_INTEGER, 8, false);
const struct type type_unsigned_long = NUMBER(TYPE_INTEGER, POINTER_SIZED, false);

const struct type type_string = { .kind = TYPE_STRING };
const struct type type_bytes = { .kind = TYPE_BYTES };
const struct type type_undeclared = NUMBER(TYPE_UNDECLARED, POINTER_SIZED, false);
const struct type type_absent = NUMBER(TYPE_ABSENT, 4, true);

const struct type *type_integer(uint8_t size, bool is_signed)
{
	static const struct type *const by_size[][2] = {
		[POINTER_SIZED] = { &type_unsigned_long, &type_long },
		[1] = { &type_u8, &type_s8 },
		[2] = { &type_u16, &type_s16 },
		[4] = { &type_u32, &type_s32 },
		[8] = { &type_u64, &type_s64 },
	};

	return by_size[size][is_signed];
}

const struct type *type_add(type_pool *pool, struct type type)
{
	return *vec_push(pool, xmemdup(&type, sizeof type));
}

const struct type *type_pointer_to(type_pool *pool, const struct type *target)
{
	return type_add(pool, (struct type){ .kind = TYPE_POINTER, .target = target });
}

const struct type *type_array_of(type_pool *pool, const struct type *element, uint32_t count)
{
	return type_add(pool,
			(struct type){ .kind = TYPE_ARRAY, .target = element, .count = count });
}

void type_pool_free(type_pool *pool)
{
	vec_each(type, pool) {
		if ((*type)->kind == TYPE_STRUCT)
			composite_release(composite_of(*type));
		free(*type);
	}
	vec_free(pool);
}
