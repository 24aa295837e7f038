#include "dwarf/types.h"

#include "dwarf/enums.h"
#include "dwarf/names.h"
#include "dwarf/qualify.h"

#include <string.h>

// Of the structs around a type, and its pointers, arrays, typedefs and qualifiers.
enum { TYPE_CHAIN_MAX = 1024 };

#define OBJECT_SIZE_MAX (1ULL << 48)

static const struct type *opaque(struct debug_info *info, uint64_t size)
{
	return type_add(&info->types,
			(struct type){ .kind = TYPE_OPAQUE, .size = MIN(size, UINT8_MAX) });
}

bool integer_is_signed(Dwarf_Die *die)
{
	uint64_t encoding = die_number(die, DW_AT_encoding, 0);
	Dwarf_Die base;

	if (!encoding && die_follow(die, DW_AT_type, &base) && !dwarf_peel_type(&base, &base))
		encoding = die_number(&base, DW_AT_encoding, 0);
	return encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
}

// C has these as typedefs, and C++ as base types.
static bool is_character_name(const char *name)
{
	static const char *const names[] = { "char", "wchar_t", "char8_t", "char16_t", "char32_t" };

	for (size_t i = 0; name && i < LENGTH(names); i++)
		if (!strcmp(names[i], name))
			return true;
	return false;
}

static const struct type *character(struct debug_info *info, const struct type *integer)
{
	struct type type = *integer;

	type.kind = TYPE_CHARACTER;
	return type.size <= 4 ? type_add(&info->types, type) : integer;
}

static const struct type *base_type(struct debug_info *info, Dwarf_Die *die)
{
	uint64_t size = die_number(die, DW_AT_byte_size, 0);
	uint64_t encoding = die_number(die, DW_AT_encoding, 0);

	if (!size)
		return &type_void;
	if (size > 8 || !powerof2(size))
		return opaque(info, size);

	const struct type *integer = type_integer(size, integer_is_signed(die));
	switch (encoding) {
	case DW_ATE_float:
		return size == 8 ? &type_double : size == 4 ? &type_float : opaque(info, size);
	case DW_ATE_boolean:
		return size == 1 ? &type_bool : integer;
	case DW_ATE_UTF:
		return character(info, integer);
	case DW_ATE_address:
	case DW_ATE_signed:
	case DW_ATE_signed_char:
	case DW_ATE_unsigned:
	case DW_ATE_unsigned_char:
		return is_character_name(dwarf_diename(die)) ? character(info, integer) : integer;
	default:
		return opaque(info, size);
	}
}

static bool read_constant(Dwarf_Die *die, unsigned int name, uint64_t *number)
{
	Dwarf_Attribute attribute;

	return dwarf_attr(die, name, &attribute) && !dwarf_formudata(&attribute, number);
}

uint64_t subrange_count(Dwarf_Die *subrange)
{
	uint64_t count = 0;

	if (!read_constant(subrange, DW_AT_count, &count) &&
	    read_constant(subrange, DW_AT_upper_bound, &count))
		count += 1 - die_number(subrange, DW_AT_lower_bound, 0);
	return count > UINT32_MAX ? 0 : count;
}

struct dimensions {
	uint32_t counts[TYPE_DEPTH_MAX];
	size_t count;
};

static int add_dimension(void *context, Dwarf_Die *die, unsigned int depth)
{
	struct dimensions *dimensions = context;

	(void)depth;
	if (dimensions->count == LENGTH(dimensions->counts))
		return WALK_STOP;
	dimensions->counts[dimensions->count++] = subrange_count(die);
	return WALK_ON;
}

static int array_type(struct debug_info *info, Dwarf_Die *die, const struct type **type)
{
	struct dimensions dimensions = { .count = 0 };
	int status = die_walk(&info->data, die, add_dimension, &dimensions);

	if (status)
		return status < 0 ? status
				  : debug_data_refuse(&info->data, "an array has too many bounds");
	if ((status = types_of(info, die, type)))
		return status;
	for (size_t i = MAX(dimensions.count, 1); i--;) {
		// The elements of an array of variable-length arrays have no fixed places.
		if ((*type)->kind == TYPE_ARRAY && !(*type)->count) {
			*type = opaque(info, 1);
			break;
		}
		*type = type_array_of(&info->types, *type, dimensions.counts[i]);
	}
	return 0;
}

static bool read_member_offset(Dwarf_Die *die, uint64_t *offset)
{
	Dwarf_Attribute attribute;
	size_t count;
	Dwarf_Op *ops;

	*offset = 0;
	if (!dwarf_attr(die, DW_AT_data_member_location, &attribute) ||
	    !dwarf_formudata(&attribute, offset))
		return true;
	if (dwarf_getlocation(&attribute, &ops, &count) || count != 1 ||
	    ops->atom != DW_OP_plus_uconst)
		return false;
	*offset = ops->number;
	return true;
}

bool member_find_place(Dwarf_Die *die, struct member *member)
{
	uint64_t offset, bits, from_top, width = die_number(die, DW_AT_bit_size, 0);
	int tag = dwarf_tag(die);
	Dwarf_Word unit_size = 0;
	Dwarf_Die type;

	if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) ||
	    dwarf_hasattr(die, DW_AT_declaration) || die_number(die, DW_AT_virtuality, 0) ||
	    !read_member_offset(die, &offset) || offset > OBJECT_SIZE_MAX || width > 64)
		return false;
	bits = 8 * offset + die_number(die, DW_AT_data_bit_offset, 0);
	// Before DWARF 4, bits were counted from the top of the unit that holds them.
	if (read_constant(die, DW_AT_bit_offset, &from_top)) {
		if (!read_constant(die, DW_AT_byte_size, &unit_size) &&
		    (!die_follow(die, DW_AT_type, &type) ||
		     dwarf_aggregate_size(&type, &unit_size)))
			return false;
		bits += 8 * unit_size - from_top - width;
	}
	*member = (struct member){ .bit_offset = bits,
				   .bit_size = width,
				   .is_base = tag == DW_TAG_inheritance };
	return bits <= 8 * OBJECT_SIZE_MAX && (width || bits % 8 == 0);
}

// In the Itanium C++ ABI, the place is always `object + *(*object - entry)`.
static bool find_virtual_base(Dwarf_Die *die, struct member *member)
{
	Dwarf_Attribute attribute;
	uint64_t entry;
	size_t count;
	Dwarf_Op *ops;

	if (dwarf_tag(die) != DW_TAG_inheritance ||
	    !dwarf_attr(die, DW_AT_data_member_location, &attribute) ||
	    dwarf_getlocation(&attribute, &ops, &count) || count != 6 || ops[0].atom != DW_OP_dup ||
	    ops[1].atom != DW_OP_deref || ops[3].atom != DW_OP_minus ||
	    ops[4].atom != DW_OP_deref || ops[5].atom != DW_OP_plus)
		return false;
	entry = ops[2].atom >= DW_OP_lit0 && ops[2].atom <= DW_OP_lit31
			? (uint64_t)ops[2].atom - DW_OP_lit0
			: ops[2].number;
	*member = (struct member){ .is_base = true, .vtable_entry = entry };
	return entry && entry <= UINT32_MAX;
}

static Dwarf_Die *die_of(const struct composite *composite)
{
	return (Dwarf_Die *)(uintptr_t)composite->key;
}

struct layout_reader {
	struct debug_info *info;
	struct layout *layout;
};

// Completes the structs within a struct, which shows any that contains itself. One that is only
// declared waits until it is needed, as other units would have to be read.
static int check_contents(struct debug_info *info, const struct type *type)
{
	const struct layout *layout;
	int error;

	while (type->kind == TYPE_ARRAY)
		type = type->target;
	if (type->kind != TYPE_STRUCT ||
	    dwarf_hasattr(die_of(composite_of(type)), DW_AT_declaration))
		return 0;
	if (composite_of(type)->completions[info->file->pointer_size == 8].state ==
	    COMPLETION_RUNNING)
		return debug_data_refuse(&info->data, "a struct contains itself");
	if (info->type_depth == TYPE_CHAIN_MAX)
		return debug_data_refuse(&info->data, "its structs are nested too deeply");
	info->type_depth++;
	error = type_layout(type, info->file->pointer_size, &layout);
	info->type_depth--;
	return error == -ENOENT ? 0 : error;
}

static int add_member(void *context, Dwarf_Die *die, unsigned int depth)
{
	struct layout_reader *reader = context;
	const char *name = dwarf_diename(die);
	struct member member = { 0 };
	int error;

	(void)depth;
	// Which members a Rust enum has depends on its value.
	if (dwarf_tag(die) == DW_TAG_variant_part) {
		member.type = opaque(reader->info, MAX(reader->layout->size, 1));
		layout_add_member(reader->layout, "variant", member);
		return WALK_ON;
	}
	if ((!member_find_place(die, &member) && !find_virtual_base(die, &member)) ||
	    (name && !strncmp(name, "_vptr", strlen("_vptr"))))
		return WALK_ON;
	if ((error = types_of(reader->info, die, &member.type)
			     ?: check_contents(reader->info, member.type)))
		return error;
	if (member.bit_offset + member.bit_size > 8 * reader->layout->size)
		return debug_data_refuse(&reader->info->data, "a member lies outside its struct");
	if ((name || member.type->kind == TYPE_STRUCT) && member.type->kind != TYPE_VOID &&
	    (!member.bit_size || type_is_integer(member.type)))
		layout_add_member(reader->layout, member.is_base ? NULL : name, member);
	return WALK_ON;
}

#define STD_STRING "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >"

// clang leaves the definition of std::string, or of the part with its pointer, to the debug data of
// libstdc++. That library's ABI fixes both.
static bool complete_string(const char *name, uint8_t pointer_size, struct layout *layout)
{
	static const struct type text = { .kind = TYPE_POINTER, .target = &type_char };
	enum { INLINE_TEXT_SIZE = 16 };

	if (name && !strcmp(name, STD_STRING "::_Alloc_hider")) {
		layout->size = pointer_size;
		layout_add_member(layout, "_M_p", (struct member){ .type = &text });
	} else if (name && !strcmp(name, STD_STRING)) {
		layout->size = 2ULL * pointer_size + INLINE_TEXT_SIZE;
		layout_add_member(layout, "_M_dataplus", (struct member){ .type = &text });
		layout_add_member(layout, "_M_string_length",
				  (struct member){ .type = &type_unsigned_long,
						   .bit_offset = 8ULL * pointer_size });
	}
	return layout->size;
}

static int complete_composite(const struct composite *composite, uint8_t pointer_size,
			      struct layout *layout)
{
	struct layout_reader reader = { composite->context, layout };
	Dwarf_Die die = *die_of(composite);
	int error = names_find_definition(reader.info, &die);

	if (error == -ENOENT && complete_string(composite->name, pointer_size, layout))
		return 0;
	if (error)
		return error;
	layout->size = die_number(&die, DW_AT_byte_size, UINT64_MAX);
	if (layout->size == UINT64_MAX)
		return -ENOENT; // it has a variable-length array
	if (layout->size > OBJECT_SIZE_MAX)
		return debug_data_refuse(&reader.info->data, "a struct has an impossible size");
	return die_walk(&reader.info->data, &die, add_member, &reader)
		       ?: debug_data_check(&reader.info->data);
}

// `namer` is the entry itself, or the typedef of one that has no name.
static int tagged_type(struct debug_info *info, Dwarf_Die *die, Dwarf_Die *namer,
		       const struct type **type)
{
	char *name;
	int error = qualify_name(info, namer, NAME_AS_DECLARED, &name);

	if (error)
		return error;
	if (dwarf_tag(die) == DW_TAG_enumeration_type) {
		error = enums_convert(info, die, name, namer != die, type);
	} else {
		void *kept = *vec_push(&info->locations, xmemdup(die, sizeof *die));

		*type = &composite_add(&info->types, name, dwarf_tag(die) == DW_TAG_union_type,
				       complete_composite, info, (uintptr_t)kept)
				 ->type;
	}
	free(name);
	return error;
}

static bool is_tagged(Dwarf_Die *die)
{
	return tag_is_composite(dwarf_tag(die)) || dwarf_tag(die) == DW_TAG_enumeration_type;
}

// With type units, a stub stands for the entry that its signature names.
static void follow_signature(Dwarf_Die *die)
{
	Dwarf_Attribute signature;
	Dwarf_Die whole;

	if (dwarf_formref_die(dwarf_attr(die, DW_AT_signature, &signature), &whole) &&
	    dwarf_tag(&whole) == dwarf_tag(die))
		*die = whole;
}

static int typedef_type(struct debug_info *info, Dwarf_Die *die, const struct type **type)
{
	Dwarf_Die target;
	int error;

	if (die_follow(die, DW_AT_type, &target) && is_tagged(&target)) {
		follow_signature(&target);
		if (!dwarf_diename(&target))
			return tagged_type(info, &target, die, type);
	}
	if (!(error = types_of(info, die, type)) && (*type)->kind == TYPE_INTEGER &&
	    is_character_name(dwarf_diename(die)))
		*type = character(info, *type);
	return error;
}

static int pointer_type(struct debug_info *info, Dwarf_Die *die, const struct type **type)
{
	struct type pointer = { .kind = TYPE_POINTER,
				.is_reference = dwarf_tag(die) != DW_TAG_pointer_type };
	int error = types_of(info, die, &pointer.target);

	if (error)
		return error;
	pointer.is_reference &= pointer.target->kind != TYPE_VOID;
	*type = type_add(&info->types, pointer);
	return 0;
}

static int convert(struct debug_info *info, Dwarf_Die *die, const struct type **type)
{
	Dwarf_Die target;

	switch (dwarf_tag(die)) {
	case DW_TAG_base_type:
		*type = base_type(info, die);
		return 0;
	case DW_TAG_typedef:
		return typedef_type(info, die, type);
	case DW_TAG_const_type:
	case DW_TAG_volatile_type:
	case DW_TAG_restrict_type:
	case DW_TAG_atomic_type:
	case DW_TAG_immutable_type:
		return types_of(info, die, type);
	case DW_TAG_pointer_type:
	case DW_TAG_reference_type:
	case DW_TAG_rvalue_reference_type:
		return pointer_type(info, die, type);
	case DW_TAG_array_type:
		return array_type(info, die, type);
	case DW_TAG_structure_type:
	case DW_TAG_class_type:
	case DW_TAG_union_type:
	case DW_TAG_enumeration_type:
		target = *die;
		follow_signature(&target);
		return tagged_type(info, &target, &target, type);
	case DW_TAG_subroutine_type:
		*type = &type_void;
		return 0;
	case DW_TAG_unspecified_type:
		*type = strstr(dwarf_diename(die) ?: "", "nullptr") ? &type_void_pointer
								    : &type_void;
		return 0;
	case DW_TAG_ptr_to_member_type:
		*type = opaque(info, (uint64_t)info->file->pointer_size
					     << (die_follow(die, DW_AT_type, &target) &&
						 dwarf_tag(&target) == DW_TAG_subroutine_type));
		return 0;
	case DW_TAG_invalid:
		return debug_data_refuse(&info->data, NULL);
	default:
		*type = opaque(info, die_number(die, DW_AT_byte_size, 1));
		return 0;
	}
}

int types_convert(struct debug_info *info, Dwarf_Die *die, const struct type **type)
{
	int error;

	if ((*type = hashed_find(&info->types_by_die, hash_die(die))))
		return 0;
	if (info->type_depth == TYPE_CHAIN_MAX)
		return debug_data_refuse(&info->data, "a type is made of itself");
	info->type_depth++;
	error = convert(info, die, type);
	info->type_depth--;
	if (!error)
		hashed_add(&info->types_by_die, hash_die(die), (void *)*type);
	return error;
}

int types_of(struct debug_info *info, Dwarf_Die *die, const struct type **type)
{
	Dwarf_Attribute attribute;
	Dwarf_Die target;

	*type = &type_void;
	if (!dwarf_attr_integrate(die, DW_AT_type, &attribute))
		return 0;
	if (!dwarf_formref_die(&attribute, &target))
		return debug_data_refuse(&info->data, NULL);
	return types_convert(info, &target, type);
}
