// Picks among symbols of the same name. Many source files may have a `static int count`, and a note
// names it as just "count". Three things can show which one is meant: the order of the symbol
// table, DWARF, and the references in the code around the site.
#include "elf/symbol_table.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <string.h>

enum { DIE_NESTING_MAX = 64, FUNCTION_SIZE_MAX = 16 << 20 };

struct source_unit {
	struct address_range range;
	Dwarf_Die die;
};

struct source_units {
	Dwarf *dwarf;
	VEC(struct source_unit) ranges;
};

static void index_by_address(struct symbol_table *table)
{
	if (table->is_indexed_by_address)
		return;
	table->is_indexed_by_address = true;
	for (struct symbol *symbol = table->symbols; symbol < table->symbols + table->count;
	     symbol++) {
		struct symbol_range entry = { { symbol->value, symbol->size ?: 1 }, symbol };

		if (!symbol->is_defined || symbol->is_absolute)
			continue;
		if (symbol->type == STT_FUNC && symbol->size)
			vec_push(&table->functions, entry);
		else if (symbol->type == STT_TLS)
			vec_push(&table->thread_locals, entry);
		else if (symbol->type == STT_OBJECT)
			vec_push(&table->variables, entry);
	}
	vec_sort_ranges(&table->functions);
	vec_sort_ranges(&table->variables);
	vec_sort_ranges(&table->thread_locals);
}

static const struct symbol_range *function_at(struct symbol_table *table, uint64_t address)
{
	index_by_address(table);
	return vec_find_range(&table->functions, address);
}

// Identical code folding gives functions of several source files one address, and the code there
// then belongs to no single file.
static bool has_alias_elsewhere(const struct symbol_table *table,
				const struct symbol_range *function)
{
	const struct symbol_range *first = table->functions.items, *other = function;

	while (other > first && other[-1].range.start == function->range.start)
		other--;
	for (;
	     other < first + table->functions.count && other->range.start == function->range.start;
	     other++)
		if (other->symbol->scope.source_file != function->symbol->scope.source_file)
			return true;
	return false;
}

static size_t source_file_at(struct symbol_table *table, uint64_t site)
{
	const struct symbol_range *function = function_at(table, site);

	if (!function || function->symbol->scope.source_file == table->doubtful_source_file ||
	    has_alias_elsewhere(table, function))
		return SOURCE_FILE_NONE;
	return function->symbol->scope.source_file;
}

// --gc-sections drops a static variable that only notes refer to. Another source file's static of
// the same name may remain, and must not be taken for it.
bool symbol_is_out_of_reach(struct symbol_table *table, const struct symbol *symbol, uint64_t site)
{
	if (!table->statics_are_certain || symbol->scope.source_file == SOURCE_FILE_NONE)
		return false;

	size_t source_file = source_file_at(table, site);
	return source_file != SOURCE_FILE_NONE && source_file != symbol->scope.source_file;
}

// As in C, a name means the source file's own static if it has one, and otherwise the global.
static const struct symbol *seen_from(const struct symbol_table *table, struct symbol *first,
				      size_t source_file)
{
	bool exists;

	if (source_file == SOURCE_FILE_NONE)
		return NULL;

	const struct symbol *own = symbol_table_in_scope(table, first, source_file, &exists);
	return exists ? own : symbol_table_in_scope(table, first, SOURCE_FILE_NONE, &exists);
}

const struct symbol *symbol_by_source_file(struct symbol_table *table, struct symbol *first,
					   uint64_t site)
{
	return seen_from(table, first, source_file_at(table, site));
}

// A unit or function that refers to two symbols of the same name cannot show which one is meant.
static void record_reference(struct reference *reference, const void *from,
			     const struct symbol *symbol)
{
	if (reference->from != from)
		*reference = (struct reference){ from, symbol };
	else if (reference->symbol != symbol)
		reference->symbol = NULL;
}

// Only plain compilation units are read. For other kinds, such as split DWARF, libdw may open files
// that the unit names, and the traced file's owner chooses those names.
static bool stands_alone(Dwarf_Die *die, uint8_t unit_type)
{
	return unit_type == DW_UT_compile && !dwarf_hasattr(die, DW_AT_abstract_origin) &&
	       !dwarf_hasattr(die, DW_AT_specification);
}

struct source_units *source_units_read(Elf *elf)
{
	struct source_units *units = xcalloc(1, sizeof *units);
	Dwarf_Addr base, start, end;
	Dwarf_CU *unit = NULL;
	uint8_t type;
	Dwarf_Die die;

	units->dwarf = elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
	// dwarf_addrdie would need .debug_aranges, which clang does not write.
	while (units->dwarf && !dwarf_get_units(units->dwarf, unit, &unit, NULL, &type, &die, NULL))
		for (ptrdiff_t at = 0; stands_alone(&die, type) &&
				       (at = dwarf_ranges(&die, at, &base, &start, &end)) > 0;)
			if (start && start < end)
				vec_push(&units->ranges,
					 (struct source_unit){ { start, end - start }, die });
	vec_sort_ranges(&units->ranges);
	return units;
}

void source_units_free(struct source_units *units)
{
	if (!units)
		return;
	dwarf_end(units->dwarf);
	vec_free(&units->ranges);
	free(units);
}

static const struct symbol_range *variable_of(struct symbol_table *table, Dwarf_Die *die)
{
	Dwarf_Attribute location, indexed;
	Dwarf_Op *steps;
	size_t count;

	if (!dwarf_attr(die, DW_AT_location, &location) ||
	    dwarf_getlocation(&location, &steps, &count) || !count)
		return NULL;

	Dwarf_Addr address = steps->number;
	if (count == 2 && (steps[1].atom == DW_OP_form_tls_address ||
			   steps[1].atom == DW_OP_GNU_push_tls_address))
		return vec_find_range(&table->thread_locals, address);
	if (steps->atom == DW_OP_addrx) {
		if (dwarf_getlocation_attr(&location, steps, &indexed) ||
		    dwarf_formaddr(&indexed, &address))
			return NULL;
	} else if (steps->atom != DW_OP_addr) {
		return NULL;
	}
	// A pointer whose constant value is another variable's address is not that variable.
	return steps[count - 1].atom == DW_OP_stack_value && count == 2
		       ? NULL
		       : vec_find_range(&table->variables, address);
}

static void scan_unit_variables(struct symbol_table *table, Dwarf_Die *parent, int depth)
{
	Dwarf_Die die;

	if (depth > DIE_NESTING_MAX || dwarf_child(parent, &die))
		return;
	do {
		int tag = dwarf_tag(&die);
		const struct symbol_range *variable =
			tag == DW_TAG_variable ? variable_of(table, &die) : NULL;

		if (variable)
			record_reference(&variable->symbol->scope.first->by_debug_info,
					 table->scanned_unit, variable->symbol);
		// With -g1 there are no types, and no statics either.
		table->unit_lists_variables |= dwarf_hasattr(&die, DW_AT_type);
		if (tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block ||
		    tag == DW_TAG_namespace)
			scan_unit_variables(table, &die, depth + 1);
	} while (!dwarf_siblingof(&die, &die));
}

const struct symbol *symbol_by_debug_info(struct symbol_table *table, struct symbol *first,
					  uint64_t site, struct source_units *units)
{
	struct source_unit *unit = vec_find_range(&units->ranges, site);
	bool exists;

	if (!unit)
		return NULL;
	index_by_address(table);
	if (table->scanned_unit != unit->die.cu) {
		table->scanned_unit = unit->die.cu;
		table->unit_lists_variables = false;
		scan_unit_variables(table, &unit->die, 0);
	}
	if (first->by_debug_info.from == table->scanned_unit)
		return first->by_debug_info.symbol;

	// The unit defines no such variable, so it means the global one.
	const struct symbol *global =
		symbol_table_in_scope(table, first, SOURCE_FILE_NONE, &exists);
	return table->unit_lists_variables && global && global->type != STT_FUNC ? global : NULL;
}

// Given an x86 instruction's ModRM byte, returns how many bytes of immediate data follow its
// displacement. Returns -1 unless it is a common load, store or arithmetic instruction. lea is left
// out on purpose, because it may point just outside a variable.
static int immediate_size(const uint8_t *modrm)
{
	// movzx, movsx, and moves and sums of floats
	static const uint8_t escaped[] = { 0xb6, 0xb7, 0xbe, 0xbf, 0x10, 0x11, 0x58 };
	uint8_t opcode = modrm[-1], prefix = modrm[-2];

	if (prefix == 0x0f)
		return memchr(escaped, opcode, sizeof escaped) ? 0 : -1;
	if (opcode == 0x80 || opcode == 0x83 || opcode == 0xc6 || opcode == 0x6b)
		return 1;
	if (opcode == 0x81 || opcode == 0xc7 || opcode == 0x69)
		return prefix == 0x66 ? 2 : 4;
	if ((opcode < 0x40 && opcode % 8 < 4) || (opcode >= 0x84 && opcode <= 0x8b) ||
	    opcode == 0x63 || opcode == 0xfe || opcode == 0xff)
		return 0;
	return -1;
}

static void record_use(struct symbol_table *table, const struct symbol_range *used)
{
	size_t source_file = used->symbol->scope.source_file;

	record_reference(&used->symbol->scope.first->by_code, table->scanned_function,
			 used->symbol);
	if (source_file == SOURCE_FILE_NONE || !table->statics_are_certain)
		return;
	table->function_mixes_files |= table->function_source_file != SOURCE_FILE_NONE &&
				       table->function_source_file != source_file;
	table->function_source_file = source_file;
}

// Tries to read `code` as the byte before a 32-bit displacement, and `end` as the address after
// that displacement. The code is not disassembled: every offset is tried, and only a target that
// lies in a symbol counts.
static void try_reference(struct symbol_table *table, const uint8_t *code, uint64_t end)
{
	enum {
		CALL = 0xe8,
		LOAD_EAX = 0xa1,
		STORE_EAX = 0xa3,
		MODRM_MASK = 0xc7,
		MODRM_DISPLACEMENT = 0x05
	};
	int trailing = (*code & MODRM_MASK) == MODRM_DISPLACEMENT ? immediate_size(code) : -1;
	bool is_absolute = table->image->header.e_machine == EM_386;
	const struct symbol_range *used = NULL;
	uint32_t bits;

	memcpy(&bits, code + 1, sizeof bits);

	uint64_t target = end + (int32_t)le32toh(bits);
	if (*code == CALL) {
		used = vec_find_range(&table->functions, target);
		used = used && used->range.start == target ? used : NULL;
	} else if (trailing >= 0 || (is_absolute && (*code == LOAD_EAX || *code == STORE_EAX))) {

		used = vec_find_range(&table->variables,
				      is_absolute ? le32toh(bits) : target + trailing);
	}
	if (used)
		record_use(table, used);
}

static void scan_function_code(struct symbol_table *table, struct address_range range)
{
	enum { MARGIN = 2, REFERENCE_SIZE = 5 };
	const GElf_Phdr *segment = image_segment_at(table->image, range.start, range.size, PF_X);

	if (!segment || range.size > FUNCTION_SIZE_MAX)
		return;

	uint8_t *buffer = xcalloc(MARGIN + range.size, 1), *code = buffer + MARGIN;
	ssize_t size =
		pread(table->image->fd, code, range.size, segment_offset(segment, range.start));
	for (ssize_t at = 0; at + REFERENCE_SIZE <= size; at++)
		try_reference(table, code + at, range.start + at + REFERENCE_SIZE);
	free(buffer);
}

// A function can refer to only one variable of a given name, so a reference to one of them settles
// it. Failing that, the other statics that the function uses show which source file it is from.
const struct symbol *symbol_by_code(struct symbol_table *table, struct symbol *first, uint64_t site)
{
	const struct symbol_range *function = function_at(table, site);

	if (!function || table->image->header.e_machine == EM_AARCH64)
		return NULL;
	if (table->scanned_function != function) {
		table->scanned_function = function;
		table->function_source_file = SOURCE_FILE_NONE;
		table->function_mixes_files = false;
		scan_function_code(table, function->range);
	}
	if (first->by_code.from == function)
		return first->by_code.symbol;
	return table->function_mixes_files ? NULL
					   : seen_from(table, first, table->function_source_file);
}
