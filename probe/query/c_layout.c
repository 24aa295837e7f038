#include "query/c_layout.h"

#include "query/system_names.h"

// Offsets in bits cannot overflow below it.
#define STRUCT_SIZE_MAX (1ULL << 40)

// Only arm64 aligns a struct for a bit field that has no name.
#ifdef __aarch64__
enum { UNNAMED_BIT_FIELDS_ALIGN = true };
#else
enum { UNNAMED_BIT_FIELDS_ALIGN = false };
#endif

static const struct type *innermost(const struct type *type)
{
	while (type->kind == TYPE_ARRAY)
		type = type->target;
	return c_stored_type(type);
}

// A struct that the file only names may be one of the C library's.
static const struct type *defined(const struct type *type)
{
	return type_is_only_named(type) ? system_find_type(composite_of(type)->name) ?: type : type;
}

static bool measure_element(const struct type *type, uint8_t pointer_size, struct c_extent *extent)
{
	enum { I386_ALIGNMENT_MAX = 4, I386_LONG_DOUBLE = 12 };

	if (type->kind == TYPE_STRUCT) {
		const struct completion *completion =
			&composite_of(type)->completions[pointer_size == 8];

		*extent =
			(struct c_extent){ completion->layout.size, completion->layout.alignment };
		return completion->state == COMPLETION_DONE && !completion->flaw;
	}
	extent->size = extent->alignment = type_size(type, pointer_size);
	if (pointer_size == 4) {
		extent->size = type == &type_long_double ? I386_LONG_DOUBLE : extent->size;
		extent->alignment = MIN(extent->alignment, I386_ALIGNMENT_MAX);
	}
	return type->kind != TYPE_UNDECLARED && type != &type_void && type != &type_function;
}

bool c_can_measure(const struct c_declaration *declaration, uint8_t pointer_size,
		   struct c_extent *extent)
{
	if (declaration->flaw || (declaration->has_64_bit_size && pointer_size != 8) ||
	    !measure_element(defined(innermost(declaration->type)), pointer_size, extent))
		return false;
	extent->alignment = declaration->alignment ?: extent->alignment;
	for (const struct type *array = declaration->type; array->kind == TYPE_ARRAY;
	     array = array->target)
		if (__builtin_mul_overflow(extent->size, array->count, &extent->size))
			return false;
	return extent->size <= STRUCT_SIZE_MAX;
}

int c_measure(const struct c_cursor *cursor, const struct c_declaration *declaration,
	      uint8_t pointer_size, struct c_extent *extent)
{
	const struct type *element = innermost(declaration->type);

	if (c_can_measure(declaration, pointer_size, extent))
		return 0;
	if (declaration->flaw)
		return c_error(cursor, "'%.*s' is not defined", C_TOKEN_TEXT(declaration->flaw));
	if (element->kind == TYPE_STRUCT &&
	    composite_of(element)->completions[pointer_size == 8].state != COMPLETION_DONE)
		return c_error(cursor, "'%.200s' is not defined", composite_of(element)->name);
	if (element->kind == TYPE_STRUCT &&
	    composite_of(element)->completions[pointer_size == 8].flaw)
		return diag_error(EUSAGE, "%s",
				  composite_of(element)->completions[pointer_size == 8].flaw);
	if (declaration->has_64_bit_size && pointer_size != 8)
		return c_error(
			cursor,
			"the size of this type in a 32-bit program is unknown; write one such as int32_t or int64_t");
	return c_error(cursor, "the size of this type is unknown, or too large");
}

// A struct while its members are placed.
struct placer {
	const struct c_body *body;
	struct layout *layout;
	uint8_t pointer_size;
	uint64_t next_bit, end_bit;
};

static uint32_t within_packing(const struct placer *placer, uint32_t alignment)
{
	return placer->body->packing ? MIN(alignment, placer->body->packing) : alignment;
}

static void align_next(struct placer *placer, uint64_t alignment)
{
	placer->next_bit = roundup(placer->next_bit, 8 * alignment);
}

// These two move to the member's first bit, and return the alignment that it asks of the struct.
static uint32_t place_whole(struct placer *placer, const struct c_member *member,
			    struct c_extent extent, bool is_packed)
{
	uint32_t alignment = extent.alignment;

	if (member->attributes.is_atomic && powerof2(extent.size) && extent.size <= 16 &&
	    member->declaration.type->kind != TYPE_ARRAY)
		alignment = MAX(alignment, extent.size);
	alignment = within_packing(placer,
				   MAX(is_packed ? 1 : alignment, member->attributes.alignment));
	align_next(placer, alignment);
	return alignment;
}

static uint32_t place_bits(struct placer *placer, const struct c_member *member,
			   struct c_extent extent, bool is_packed)
{
	bool aligns_struct =
		member->declaration.name || (UNNAMED_BIT_FIELDS_ALIGN && placer->pointer_size == 8);
	uint64_t unit = 8ULL * extent.alignment;
	uint32_t wanted = within_packing(placer, member->attributes.alignment);

	// No packing affects one of no width.
	if (!member->width) {
		align_next(placer, extent.alignment);
		return aligns_struct ? extent.alignment : 1;
	}
	if (wanted)
		align_next(placer, wanted);
	if (!is_packed && !placer->body->packing &&
	    howmany(placer->next_bit % unit + member->width, unit) > extent.size / extent.alignment)
		align_next(placer, extent.alignment);
	if (!aligns_struct)
		return 1;
	return MAX(wanted, is_packed && !placer->body->packing
				   ? 1
				   : within_packing(placer, extent.alignment));
}

static int place(struct placer *placer, const struct c_cursor *cursor,
		 const struct c_member *member)
{
	const struct c_token *name = member->declaration.name;
	const struct type *type = c_stored_type(member->declaration.type);
	bool is_packed = member->attributes.is_packed || placer->body->attributes.is_packed;
	struct c_extent extent;
	uint32_t alignment;

	if (c_measure(cursor, &member->declaration, placer->pointer_size, &extent))
		return -EUSAGE;
	if (member->is_bit_field &&
	    (!type_is_integer(type) || member->width > 8 * extent.size || (name && !member->width)))
		return c_error(cursor,
			       "a bit field needs an integer type, and a width that fits in it");
	if (placer->body->is_union)
		placer->next_bit = 0;
	alignment = (member->is_bit_field ? place_bits : place_whole)(placer, member, extent,
								      is_packed);
	placer->layout->alignment = MAX(placer->layout->alignment, alignment);
	if (name || !member->is_bit_field)
		vec_push(&placer->layout->members,
			 (struct member){ .name = name ? xstrndup(name->text, name->length) : NULL,
					  .type = type,
					  .bit_offset = placer->next_bit,
					  .bit_size = member->width });
	placer->next_bit += member->is_bit_field ? member->width : 8 * extent.size;
	placer->end_bit = MAX(placer->end_bit, placer->next_bit);
	return placer->end_bit / 8 > STRUCT_SIZE_MAX ? c_error(cursor, "this struct is too large")
						     : 0;
}

int c_lay_out(const char *file, const struct c_body *body, uint8_t pointer_size,
	      struct layout *layout)
{
	struct placer placer = { .body = body, .layout = layout, .pointer_size = pointer_size };

	layout->alignment = body->attributes.alignment ?: 1;
	vec_each(member, &body->members)
		if (place(&placer, &(struct c_cursor){ member->start, file }, member))
			return -EUSAGE;
	layout->size = roundup(howmany(placer.end_bit, 8), layout->alignment);
	return 0;
}
