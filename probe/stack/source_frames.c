#include "stack/source_frames.h"

#include "common/hash.h"
#include "common/index.h"
#include "dwarf/die.h"
#include "dwarf/units.h"

enum { HEAD_SIZE = 1024, RANGES_MAX = 1 << 22 };

struct function_range {
	struct address_range range;
	Dwarf_Die die;
};

// A unit can hold a whole program, so it is walked only once.
struct source_unit {
	Dwarf_Off offset;
	VEC(struct function_range) functions;
	UT_hash_handle hh;
};

// The function at an address, and then the calls that were inlined there, outermost first.
struct inlined_calls {
	uint64_t address;
	unsigned least_depth; // of the entries within the last one
	VEC(Dwarf_Die) dies;
};

// The file is mapped, so this shows when it has been written over.
static uint64_t hash_head(const struct debug_data *data)
{
	size_t size = 0;
	const char *bytes = elf_rawfile(data->own.elf, &size);

	return bytes ? index_hash(bytes, MIN(size, HEAD_SIZE)) : 0;
}

void source_frames_open(struct source_frames *source, int fd, const char *path, int root)
{
	if (debug_data_open(&source->data, fd, path, root, DEBUG_USE_LINES))
		debug_data_close(&source->data);
	else
		source->head_hash = hash_head(&source->data);
}

static void free_unit(struct source_unit *unit)
{
	vec_free(&unit->functions);
	free(unit);
}

void source_frames_close(struct source_frames *source)
{
	HASH_FREE_ALL(source->units, free_unit);
	debug_data_close(&source->data);
}

// Functions also lie within namespaces, classes and other functions.
static int add_function(void *context, Dwarf_Die *die, unsigned depth)
{
	struct source_unit *unit = context;

	(void)depth;
	if (dwarf_tag(die) == DW_TAG_subprogram)
		for (struct die_ranges ranges = { .die = die };
		     unit->functions.count < RANGES_MAX && die_next_range(&ranges);)
			vec_push(&unit->functions, (struct function_range){ ranges.range, *die });
	return WALK_INTO;
}

static int add_call(void *context, Dwarf_Die *die, unsigned depth)
{
	struct inlined_calls *calls = context;
	int tag = dwarf_tag(die);

	if (depth < calls->least_depth)
		return WALK_STOP;
	if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block)
		return WALK_INTO;
	if (tag != DW_TAG_inlined_subroutine || !die_covers(die, calls->address))
		return WALK_ON;
	vec_push(&calls->dies, *die);
	calls->least_depth = depth + 1;
	return WALK_INTO;
}

static int find_calls(struct source_frames *source, Dwarf_Die *unit_die,
		      struct inlined_calls *calls)
{
	Dwarf_Off offset = dwarf_dieoffset(unit_die);
	struct function_range *function;
	struct source_unit *unit;
	int result;

	HASH_FIND(hh, source->units, &offset, sizeof offset, unit);
	if (!unit) {
		unit = xcalloc(1, sizeof *unit);
		unit->offset = offset;
		HASH_ADD(hh, source->units, offset, sizeof offset, unit);
		if ((result = die_walk(&source->data, unit_die, add_function, unit)) < 0)
			return result;
		vec_sort_ranges(&unit->functions);
	}
	function = vec_find_range(&unit->functions, calls->address);
	if (!function)
		return 0;
	vec_push(&calls->dies, function->die);
	return die_walk(&source->data, &function->die, add_call, calls);
}

// As in a debugger, a path is from the folder in which the compiler ran.
static void set_place(struct source_frame *frame, Dwarf_Die *unit, const char *path, uint64_t line)
{
	const char *folder = die_text(unit, DW_AT_comp_dir) ?: "";
	size_t length = strlen(folder);

	if (!path || !line)
		return;
	if (length && strncmp(path, folder, length) == 0 && path[length] == '/')
		path += length + 1;
	frame->file = strncmp(path, "./", 2) == 0 ? path + 2 : path;
	frame->line = line;
}

static void set_place_of_code(struct source_frame *frame, Dwarf_Die *unit, uint64_t address)
{
	Dwarf_Line *row = dwarf_getsrc_die(unit, address);
	int line = 0;

	if (row && dwarf_lineno(row, &line) == 0)
		set_place(frame, unit, dwarf_linesrc(row, NULL, NULL), MAX(line, 0));
}

static void set_place_of_call(struct source_frame *frame, Dwarf_Die *unit, Dwarf_Die *call)
{
	Dwarf_Files *files;

	if (dwarf_getsrcfiles(unit, &files, NULL) == 0)
		set_place(frame, unit,
			  dwarf_filesrc(files, die_number(call, DW_AT_call_file, SIZE_MAX), NULL,
					NULL),
			  die_number(call, DW_AT_call_line, 0));
}

// gcc splits a function, and inlines one part into the other as if called from its first line.
static bool is_part_of_caller(Dwarf_Die *call, Dwarf_Die caller)
{
	Dwarf_Die callee = *call;

	die_find_origin(&callee);
	die_find_origin(&caller);
	return callee.addr == caller.addr &&
	       die_number(call, DW_AT_call_line, 0) == die_number(call, DW_AT_decl_line, 0) &&
	       die_number(call, DW_AT_call_column, 0) == die_number(call, DW_AT_decl_column, 0);
}

// A mangled name has the function's scope too. Any other linkage name is an alias.
static const char *symbol_of(Dwarf_Die *call)
{
	const char *linkage = die_linkage_name(call);

	if (linkage && (!strncmp(linkage, "_Z", 2) || !strncmp(linkage, "_R", 2)))
		return linkage;
	return die_text(call, DW_AT_name) ?: linkage ?: "[unknown]";
}

// The innermost function is at the address itself, and each other one at its call of the one
// before.
static int describe(struct source_frames *source, Dwarf_Die *unit, uint64_t address,
		    bool wants_lines, source_frame_list *frames)
{
	struct inlined_calls calls = { .address = address };
	int result = find_calls(source, unit, &calls);
	struct source_frame *frame = frames->items;

	if (wants_lines)
		set_place_of_code(frame, unit, address);
	for (size_t i = calls.dies.count; i-- > 1;) {
		Dwarf_Die *call = &calls.dies.items[i];

		if (is_part_of_caller(call, call[-1]))
			continue;
		frame->symbol = symbol_of(call);
		frame = vec_push(frames, (struct source_frame){ 0 });
		if (wants_lines)
			set_place_of_call(frame, unit, call);
	}
	vec_free(&calls.dies);
	return result;
}

void source_frames_at(struct source_frames *source, uint64_t address, bool wants_lines,
		      source_frame_list *frames)
{
	Dwarf_Die unit;
	int error;

	vec_push(frames, (struct source_frame){ 0 });
	if (source->data.own.dwarf && hash_head(&source->data) != source->head_hash) {
		diag_note(
			"stacks lack the inlined functions and lines of %s from now on, as its debug data was rewritten",
			source->data.path);
		source_frames_close(source);
	}
	error = units_find(&source->data, address, &unit);
	if (error == -ENOENT ||
	    (!error && describe(source, &unit, address, wants_lines, frames) >= 0 &&
	     debug_data_check(&source->data) == 0))
		return;
	source_frames_close(source);
	frames->items[0] = (struct source_frame){ 0 };
	frames->count = 1;
}
