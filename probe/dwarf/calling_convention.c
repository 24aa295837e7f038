#include "dwarf/calling_convention.h"

#include "dwarf/names.h"
#include "dwarf/types.h"
#include "elf/grammar.h"

#include <string.h>

enum { WORD = 8, VECTOR_REGISTERS = 8, FLOATS_IN_REGISTERS_MAX = 4, PARTS_MAX = 1 << 12 };
// Nothing larger is passed in registers, so its members' offsets do not matter.
enum { SMALL_SIZE_MAX = FLOATS_IN_REGISTERS_MAX * WORD };

// What decides how a type is passed.
struct shape {
	struct debug_info *info;
	unsigned int parts_left, depth;
	uint64_t size;
	uint8_t integer_words, float_words; // a bit for each of the first words
	uint8_t float_sizes;		    // all sizes of floats in it, or-ed
	bool is_composite, has_integers, is_misaligned;
	bool is_by_reference; // C++ cannot copy it as bytes
	bool is_unusual;      // such as a long double, a vector or an over-aligned struct
};

static int add_part(struct shape *shape, Dwarf_Die *holder, uint64_t offset, uint64_t *size);

static void add_scalar(struct shape *shape, uint64_t offset, uint64_t size, bool is_float)
{
	uint8_t word = offset / WORD < 2 ? 1 << offset / WORD : 0;

	shape->is_unusual |= size > WORD;
	shape->is_misaligned |= size && offset % size;
	shape->has_integers |= !is_float;
	shape->float_sizes |= is_float ? size : 0;
	*(is_float ? &shape->float_words : &shape->integer_words) |= word;
}

struct signature_scan {
	const char *class_name;
	size_t count;
	bool takes_own_class;
};

static int scan_parameter(void *context, Dwarf_Die *die, unsigned int depth)
{
	struct signature_scan *scan = context;
	Dwarf_Die type;

	(void)depth;
	if (dwarf_tag(die) != DW_TAG_formal_parameter || die_has_flag(die, DW_AT_artificial))
		return WALK_ON;
	if (!scan->count++ && die_follow(die, DW_AT_type, &type) &&
	    !dwarf_peel_type(&type, &type) &&
	    (dwarf_tag(&type) == DW_TAG_reference_type ||
	     dwarf_tag(&type) == DW_TAG_rvalue_reference_type) &&
	    die_follow(&type, DW_AT_type, &type) && !dwarf_peel_type(&type, &type))
		scan->takes_own_class = !strcmp(dwarf_diename(&type) ?: "", scan->class_name);
	return WALK_ON;
}

struct class_scan {
	struct shape *shape;
	const char *name;
	uint64_t offset;
	bool has_deleted_copy, has_trivial_copy;
};

// A virtual function, or a destructor or a copy or move constructor of the programmer's own, has
// the class passed by reference. gcc does not state the outcome, as clang does.
static int scan_method(struct class_scan *scan, Dwarf_Die *method)
{
	struct signature_scan signature = { .class_name = scan->name };
	const char *name = dwarf_diename(method) ?: "";
	size_t length = strcspn(scan->name, "<");
	bool is_deleted = die_has_flag(method, DW_AT_deleted);
	bool is_trivial = die_number(method, DW_AT_defaulted, 0) == DW_DEFAULTED_in_class ||
			  die_has_flag(method, DW_AT_artificial);
	int error = 0;

	if (strlen(name) == length && !strncmp(name, scan->name, length))
		error = die_walk(&scan->shape->info->data, method, scan_parameter, &signature);
	if (signature.takes_own_class) {
		// Its other parameters may all have default values, which DWARF does not tell.
		scan->shape->is_unusual |= signature.count > 1;
		scan->has_deleted_copy |= is_deleted;
		scan->has_trivial_copy |= is_trivial && !is_deleted;
	}
	if (die_number(method, DW_AT_virtuality, 0) ||
	    ((*name == '~' || (signature.takes_own_class && signature.count == 1)) && !is_trivial &&
	     !is_deleted))
		scan->shape->is_by_reference = true;
	return error;
}

static int scan_member(void *context, Dwarf_Die *die, unsigned int depth)
{
	struct class_scan *scan = context;
	struct shape *shape = scan->shape;
	int tag = dwarf_tag(die);
	struct member member;
	uint64_t size;

	(void)depth;
	if (shape->is_by_reference || !shape->parts_left)
		return WALK_STOP;
	shape->parts_left--;
	if (tag == DW_TAG_subprogram)
		return scan_method(scan, die);
	if (tag == DW_TAG_inheritance && die_number(die, DW_AT_virtuality, 0))
		shape->is_by_reference = true;
	shape->is_unusual |= tag == DW_TAG_variant_part;
	if (!member_find_place(die, &member))
		return WALK_ON;
	shape->is_unusual |= die_number(die, DW_AT_alignment, 0) > WORD;
	if (!member.bit_size)
		return add_part(shape, die, scan->offset + member.bit_offset / 8, &size);
	add_scalar(shape, scan->offset + member.bit_offset / 8, 1, false);
	add_scalar(shape, scan->offset + (member.bit_offset + member.bit_size - 1) / 8, 1, false);
	return WALK_ON;
}

static int add_composite(struct shape *shape, Dwarf_Die *type, uint64_t offset)
{
	struct class_scan scan = { shape, dwarf_diename(type) ?: "(unnamed)", .offset = offset };
	uint64_t convention = die_number(type, DW_AT_calling_convention, 0);
	int status;

	shape->is_by_reference |= convention == DW_CC_pass_by_reference;
	shape->is_unusual |= die_number(type, DW_AT_alignment, 0) > WORD;
	status = die_walk(&shape->info->data, type, scan_member, &scan);
	shape->is_unusual |= scan.has_deleted_copy && !scan.has_trivial_copy;
	if (convention == DW_CC_pass_by_value)
		shape->is_by_reference = false;
	return MIN(status, 0);
}

static int add_array(struct shape *shape, Dwarf_Die *type, uint64_t offset, uint64_t size)
{
	uint64_t element_size = 0;
	int error = 0;

	shape->is_unusual |= dwarf_hasattr(type, DW_AT_GNU_vector);
	for (uint64_t at = 0; !error && at < size && (!at || offset + at < SMALL_SIZE_MAX);
	     at += element_size ?: size)
		error = add_part(shape, type, offset + at, &element_size);
	return error;
}

static int add_type(struct shape *shape, Dwarf_Die *type, uint64_t offset, uint64_t *size)
{
	const struct type *node;
	int64_t measured;
	int error;

	if ((error = types_convert(shape->info, type, &node)))
		return error;
	measured = type_measure(node, shape->info->file->pointer_size);
	if (measured < 0 && measured != -ENOENT)
		return (int)measured;
	*size = node->kind == TYPE_VOID ? 0 : MAX(measured, 0);
	shape->is_unusual |= measured < 0 || node->kind == TYPE_OPAQUE;
	if (shape->depth == 1)
		shape->is_composite = node->kind == TYPE_STRUCT || node->kind == TYPE_ARRAY;
	if (measured < 0 || node->kind == TYPE_VOID)
		return 0;
	if (node->kind == TYPE_STRUCT) {
		// Only std::string and its part have a layout and no definition.
		error = names_find_definition(shape->info, type);
		shape->is_by_reference |= error == -ENOENT;
		return error == -ENOENT ? 0 : error ?: add_composite(shape, type, offset);
	}
	if (node->kind == TYPE_ARRAY)
		return add_array(shape, type, offset, *size);
	add_scalar(shape, offset, *size, node->kind == TYPE_FLOAT);
	return 0;
}

// Adds the type of a parameter, a member or an array's element.
static int add_part(struct shape *shape, Dwarf_Die *holder, uint64_t offset, uint64_t *size)
{
	Dwarf_Die type;
	int error;

	*size = 0;
	if (!die_follow(holder, DW_AT_type, &type))
		return 0;
	if (shape->depth == TYPE_DEPTH_MAX || !shape->parts_left || dwarf_peel_type(&type, &type)) {
		shape->parts_left = 0;
		return 0;
	}
	shape->parts_left--;
	shape->depth++;
	error = add_type(shape, &type, offset, size);
	shape->depth--;
	return error;
}

// Rust promises no convention. It passes numbers and pointers as C does, and a slice as two words.
static bool is_rust_slice(Dwarf_Die *holder)
{
	Dwarf_Die type;

	return die_follow(holder, DW_AT_type, &type) && *(dwarf_diename(&type) ?: "") == '&';
}

static int find_shape(const struct call *call, Dwarf_Die *holder, struct shape *shape)
{
	*shape = (struct shape){ .info = call->view->place->info, .parts_left = PARTS_MAX };

	int error = add_part(shape, holder, 0, &shape->size);
	shape->is_unusual = (shape->is_unusual || !shape->parts_left) && !shape->is_by_reference;
	if (call->language == LANGUAGE_RUST && shape->is_composite && shape->size)
		shape->is_unusual |= !is_rust_slice(holder);
	return error;
}

static const struct arch *arch_in(const struct call *call)
{
	return call->view->place->info->arch;
}

static location_pool *pool_in(const struct call *call)
{
	return &call->view->place->info->locations;
}

// On arm64, a float, or a struct of up to four of one size, takes a vector register for each.
static unsigned int homogeneous_float_count(const struct shape *shape)
{
	if (shape->has_integers || shape->is_by_reference ||
	    (shape->float_sizes != sizeof(float) && shape->float_sizes != sizeof(double)) ||
	    shape->size / shape->float_sizes > FLOATS_IN_REGISTERS_MAX)
		return 0;
	return shape->size / shape->float_sizes;
}

static bool fits_registers(const struct call *call, const struct shape *shape)
{
	if (arch_in(call) == &arch_i386 || shape->is_by_reference)
		return false;
	if (arch_in(call) == &arch_arm64)
		return shape->size <= 2ULL * WORD || homogeneous_float_count(shape);
	return shape->size <= 2ULL * WORD && !shape->is_misaligned;
}

// The DWARF numbers of the registers for integers, in their order.
struct register_order {
	uint8_t count, columns[8];
};

// Takes the registers for a value that fits them. Returns NULL if too few are left.
static const struct location *take_registers(struct call *call, const struct shape *shape,
					     const struct register_order *order)
{
	bool is_arm64 = arch_in(call) == &arch_arm64;
	unsigned int vectors = is_arm64 ? homogeneous_float_count(shape)
					: (unsigned int)__builtin_popcount(shape->float_words &
									   ~shape->integer_words);
	unsigned int words = !is_arm64 ? shape->integer_words
			     : vectors ? 0
				       : (1U << howmany(shape->size, WORD)) - 1;
	struct piece pieces[2];
	size_t count = 0;

	if (call->integer_count + __builtin_popcount(words) > order->count ||
	    call->vector_count + vectors > VECTOR_REGISTERS) {
		// arm64 then gives no later argument a register of that kind.
		if (is_arm64)
			*(vectors ? &call->vector_count : &call->integer_count) = VECTOR_REGISTERS;
		return NULL;
	}
	call->vector_count += vectors;
	for (uint64_t word = 0; word < LENGTH(pieces); word++)
		if (words >> word & 1)
			pieces[count++] = (struct piece){
				word * WORD, WORD, false,
				view_register(call->view, order->columns[call->integer_count++])
			};
	return count || !vectors ? location_of_pieces(pool_in(call), pieces, count)
				 : location_unknown(pool_in(call), WHY_VECTOR_REGISTER);
}

static const struct term *take_stack(struct call *call, uint64_t size)
{
	uint64_t offset = call->stack_size;

	call->stack_size += roundup(size, arch_in(call)->word_size);
	return term_add(pool_in(call), view_frame_address(call->view), offset);
}

static const struct register_order *argument_order(const struct call *call)
{
	static const struct register_order x86_64 = { 6, { 5, 4, 1, 2, 8, 9 } };
	static const struct register_order arm64 = { 8, { 0, 1, 2, 3, 4, 5, 6, 7 } }, none;

	return arch_in(call) == &arch_x86_64  ? &x86_64
	       : arch_in(call) == &arch_arm64 ? &arm64
					      : &none;
}

static const struct term *take_pointer(struct call *call)
{
	const struct register_order *order = argument_order(call);
	uint8_t size = arch_in(call)->word_size;

	if (call->integer_count < order->count)
		return view_register(call->view, order->columns[call->integer_count++]);
	return term_load(pool_in(call), take_stack(call, size), size);
}

static const struct location *result_on_i386(const struct call *call, const struct shape *shape)
{
	enum { EAX = 0, EDX = 2 };
	struct piece halves[] = { { 0, 4, false, view_register(call->view, EAX) },
				  { 4, 4, false, view_register(call->view, EDX) } };

	return shape->has_integers ? location_of_pieces(pool_in(call), halves, LENGTH(halves))
				   : location_unknown(pool_in(call), WHY_VECTOR_REGISTER);
}

int call_begin(struct call *call, const struct frame_view *view, Dwarf_Die *function)
{
	static const struct register_order results = { 2, { 0, 1 } };
	uint64_t convention = die_number(function, DW_AT_calling_convention, DW_CC_normal);
	struct shape shape;
	int error;

	*call = (struct call){ view, .language = die_language(function) };
	call->result = location_unknown(pool_in(call), "it is returned in a way that is not known");
	call->is_lost = !arch_in(call) || convention != DW_CC_normal ||
			(call->language != LANGUAGE_C && call->language != LANGUAGE_CXX &&
			 call->language != LANGUAGE_RUST);
	if (call->is_lost)
		return 0;
	if ((error = find_shape(call, function, &shape)))
		return error;
	if (shape.is_unusual) {
		// arm64 has a register of its own for the address of a large result.
		call->is_lost = arch_in(call) != &arch_arm64;
	} else if (fits_registers(call, &shape)) {
		call->result = take_registers(&(struct call){ .view = view }, &shape, &results);
	} else if (!shape.is_composite) {
		call->result = result_on_i386(call, &shape);
	} else if (arch_in(call) != &arch_arm64) {
		// The caller passes the result's address first, and gets it back.
		take_pointer(call);
		call->result = location_in_memory(pool_in(call), view_register(view, 0));
	}
	return 0;
}

int call_next_parameter(struct call *call, Dwarf_Die *parameter, const struct location **location)
{
	struct shape shape;
	int error;

	*location = NULL;
	if (call->is_lost)
		return 0;
	if ((error = find_shape(call, parameter, &shape)))
		return error;
	if (shape.is_unusual) {
		call->is_lost = true;
		return 0;
	}

	bool fits = fits_registers(call, &shape);
	if (fits && (*location = take_registers(call, &shape, argument_order(call))))
		return 0;
	// Compilers differ on an empty class on the stack, and Rust may split a slice.
	if (shape.is_composite && !shape.is_by_reference &&
	    (call->language == LANGUAGE_RUST || (!shape.has_integers && !shape.float_sizes))) {
		call->is_lost = true;
		return 0;
	}
	*location = location_in_memory(
		pool_in(call), shape.is_by_reference || (!fits && arch_in(call) == &arch_arm64)
				       ? take_pointer(call)
				       : take_stack(call, shape.size));
	return 0;
}
