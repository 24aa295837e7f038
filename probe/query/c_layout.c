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
	enum tail_padding reused_from; // which padding of a base is taken to be reused
	uint64_t next_bit, end_bit;
};

// Of a member that has been measured. It is NULL unless that is a struct or an array of them.
static const struct layout *layout_of(const struct placer *placer, const struct c_member *member)
{
	const struct type *type = defined(innermost(member->declaration.type));

	return type->kind == TYPE_STRUCT
		       ? &composite_of(type)->completions[placer->pointer_size == 8].layout
		       : NULL;
}

// Two objects of one class never have the same address, even if they are empty.
static bool collides_at_start(const struct placer *placer, const struct layout *inner)
{
	vec_each(empty, &inner->empty_classes)
		vec_each(placed, &placer->layout->empty_classes)
			if (*placed == *empty)
				return true;
	return false;
}

static int put_at_start(struct placer *placer, const struct c_cursor *cursor,
			const struct layout *inner)
{
	if (placer->layout->empty_classes.count + inner->empty_classes.count > TYPE_DEPTH_MAX)
		return c_error(cursor, "a class may start with up to %d empty ones",
			       TYPE_DEPTH_MAX);
	vec_each(empty, &inner->empty_classes)
		vec_push(&placer->layout->empty_classes, *empty);
	return 0;
}

// Moves on if the struct that comes next cannot lie at the start of this one.
static int settle(struct placer *placer, const struct c_cursor *cursor, const struct layout *inner,
		  uint32_t alignment)
{
	if (placer->next_bit)
		return 0;
	if (placer->body->is_union || !collides_at_start(placer, inner))
		return put_at_start(placer, cursor, inner);
	placer->next_bit = 8ULL * alignment;
	return 0;
}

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

static int place_inner_struct(struct placer *placer, const struct c_cursor *cursor,
			      const struct layout *inner, uint32_t alignment)
{
	if (inner->has_unknown_size)
		return c_error(
			cursor,
			"an empty struct takes a byte in C++ and none in C; declare it as a class, or leave this member out");
	if (inner->tail_padding && placer->body->attributes.is_packed)
		return c_error(
			cursor,
			"compilers differ on packing a member that is more than plain data; use the program's debug data");
	placer->layout->tail_padding = MAX(placer->layout->tail_padding, inner->tail_padding);
	return settle(placer, cursor, inner, alignment);
}

static int place(struct placer *placer, const struct c_cursor *cursor,
		 const struct c_member *member)
{
	const struct c_token *name = member->declaration.name;
	const struct type *type = c_stored_type(member->declaration.type);
	bool is_packed = member->attributes.is_packed || placer->body->attributes.is_packed;
	const struct layout *inner;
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
	if ((inner = layout_of(placer, member)) &&
	    place_inner_struct(placer, cursor, inner, alignment))
		return -EUSAGE;
	placer->layout->is_empty &= member->is_bit_field && !member->width;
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

static int place_base(struct placer *placer, const struct c_cursor *cursor,
		      const struct layout *base, struct member *member)
{
	struct layout *layout = placer->layout;
	uint32_t alignment = within_packing(placer, base->alignment);

	layout->alignment = MAX(layout->alignment, alignment);
	if (base->is_empty && collides_at_start(placer, base))
		return c_error(
			cursor,
			"a class that has the same empty base twice is not understood; use the program's debug data");
	if (base->is_empty)
		return put_at_start(placer, cursor, base);
	align_next(placer, alignment);
	if (settle(placer, cursor, base, alignment))
		return -EUSAGE;
	layout->is_empty = false;
	member->bit_offset = placer->next_bit;
	placer->end_bit = placer->next_bit +=
		8 * (base->tail_padding >= placer->reused_from ? base->data_size : base->size);
	return placer->end_bit / 8 > STRUCT_SIZE_MAX ? c_error(cursor, "this class is too large")
						     : 0;
}

// The first base with a vtable comes first, and shares its pointer to that with the class.
static int place_bases(struct placer *placer, const char *file)
{
	const struct c_body *body = placer->body;
	struct layout *layout = placer->layout;
	const struct c_member *primary = NULL;
	struct c_extent extent;

	vec_each(base, &body->bases) {
		const struct c_cursor cursor = { base->start, file };

		if (c_measure(&cursor, &base->declaration, placer->pointer_size, &extent))
			return -EUSAGE;
		if (base->declaration.type->kind != TYPE_STRUCT || body->is_union)
			return c_error(&cursor, "only a class can be a base, and only of a class");
		if (!primary && layout_of(placer, base)->has_vtable)
			primary = base;
		layout_add_member(layout, NULL,
				  (struct member){ .type = defined(base->declaration.type),
						   .is_base = true });
	}
	layout->has_vtable = primary || body->has_virtual_function;
	if (layout->has_vtable && !primary) {
		layout->is_empty = false;
		layout->alignment = MAX(layout->alignment,
					body->attributes.is_packed
						? 1
						: within_packing(placer, placer->pointer_size));
		placer->end_bit = placer->next_bit = 8ULL * placer->pointer_size;
	}
	for (int is_other = 0; is_other < 2; is_other++)
		vec_each(base, &body->bases)
			if ((base != primary) == is_other &&
			    place_base(placer, &(struct c_cursor){ base->start, file },
				       layout_of(placer, base),
				       &layout->members.items[base - body->bases.items]))
				return -EUSAGE;
	return 0;
}

static int lay_out(struct placer placer, const char *file)
{
	const struct c_body *body = placer.body;
	struct layout *layout = placer.layout;

	layout->alignment = body->attributes.alignment ?: 1;
	layout->tail_padding = body->tail_padding;
	layout->is_empty = true;
	if (place_bases(&placer, file))
		return -EUSAGE;
	vec_each(member, &body->members)
		if (place(&placer, &(struct c_cursor){ member->start, file }, member))
			return -EUSAGE;
	layout->data_size = howmany(placer.end_bit, 8);
	layout->size =
		roundup(layout->data_size ?: layout->is_empty && body->is_cxx, layout->alignment);
	layout->has_unknown_size = layout->is_empty && !body->is_cxx && body->tag;
	if (layout->is_empty && (body->is_cxx || body->tag))
		vec_push(&layout->empty_classes, layout);
	return 0;
}

static bool have_same_places(const struct layout *a, const struct layout *b)
{
	for (size_t i = 0; i < a->members.count; i++)
		if (a->members.items[i].bit_offset != b->members.items[i].bit_offset)
			return false;
	return a->data_size == b->data_size;
}

int c_lay_out(const char *file, const struct c_body *body, uint8_t pointer_size,
	      struct layout *layout)
{
	struct layout other = { 0 };
	int error = lay_out(
		(struct placer){ body, layout, pointer_size, .reused_from = PADDING_REUSED }, file);

	if (error || !body->bases.count)
		return error;
	error = lay_out(
		(struct placer){ body, &other, pointer_size, .reused_from = PADDING_IN_DOUBT },
		file);
	if (!error && !have_same_places(layout, &other))
		error = c_error(
			&(struct c_cursor){ body->bases.items->start, file },
			"compilers differ on using the padding at the end of a base with initializers or defaulted functions; "
			"declare a plain constructor in the base if yours does, or else leave those out");
	layout_free(&other);
	return error;
}
