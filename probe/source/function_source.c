// The entries and returns of functions, as sites.
#include "code/prologue.h"
#include "code/unwinding.h"
#include "elf/exports.h"
#include "query/function_name.h"
#include "source/debug_scope.h"
#include "source/function_arguments.h"
#include "source/function_matches.h"
#include "source/source.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

// What is said once for a file, about all its functions of one kind.
enum remark {
	REMARK_LEFT_OUT,
	REMARK_NEVER_RETURNS,
	REMARK_NOT_TIMED,
	REMARK_IFUNC,
	REMARK_GOROUTINE_CPU,
	REMARK_COUNT
};

struct examples {
	char *first;
	const char *last_name;
	size_t count;
};

struct scan {
	struct search *search;
	struct usdt_file *file;
	site_handler *handler;
	void *context;

	struct image image;
	struct function_symbols symbols;
	struct code code;
	function_match_list matches;
	sought_list unwinding; // the patterns of FUNCTION_UNWIND, if the file has such code
	address_list markers;
	bool has_debug_data;
	struct examples remarks[REMARK_COUNT];
};

// The matches of one name, or of one copy.
struct group {
	const struct function_match *first, *end;
};

int function_site_turn(const struct function_site *site)
{
	enum { DISTANCE_MAX = 1 << 16 };
	const struct point *point = site->point;

	// Calls end from the inside out, before any begins. One that has made a tail call is
	// outside. A thread waits for its return site before its span starts.
	switch (point->kind) {
	case POINT_CALLER:
		return -5;
	case POINT_UNWIND:
		return -4;
	case POINT_ENTRY:
		return point->gate == GATE_EXPECT ? -3 : -2;
	case POINT_INLINED:
		return -1;
	case POINT_TAIL_JUMP: // the last to be deferred ends first
		return DISTANCE_MAX - (int)point->distance;
	default:
		return 1 + (int)point->distance;
	}
}

static void remark(struct scan *scan, enum remark kind, const char *name,
		   const struct points *refused)
{
	struct examples *examples = &scan->remarks[kind];

	if (!examples->count)
		examples->first = refused ? xasprintf("%s (%s at %#" PRIx64 ")", name,
						      refused->obstacle, refused->obstacle_address)
					  : xstrdup(name);
	examples->count += !examples->last_name || strcmp(examples->last_name, name) != 0;
	examples->last_name = name;
}

static void make_remarks(struct scan *scan)
{
	static const char *const texts[REMARK_COUNT] = {
		[REMARK_LEFT_OUT] = "left out, as it cannot be probed safely",
		[REMARK_NEVER_RETURNS] = "never returns",
		[REMARK_NOT_TIMED] =
			"inlined in places, where it has no return and no span; those calls are missed, but the probe func:NAME counts them",
		[REMARK_IFUNC] =
			"chosen at run time, and calls are missed if the choice is code of another file, such as the vDSO",
		[REMARK_GOROUTINE_CPU] =
			"the parts of cpu are its thread's, and so are right only while its goroutine keeps that thread",
	};

	for (enum remark kind = 0; kind < REMARK_COUNT; kind++) {
		struct examples *examples = &scan->remarks[kind];
		char others[48] = "";

		if (examples->count > 1)
			snprintf(others, sizeof others, " and %zu more", examples->count - 1);
		if (examples->count)
			diag_note(FUNCTION_PROVIDER ":%s%s in %s: %s", examples->first, others,
				  scan->file->path, texts[kind]);
		free(examples->first);
	}
}

static int find_spill(const struct debug_place *place, int base, int64_t offset, uint8_t *size)
{
	return prologue_find_spill(place->code, place->address, base, offset, size);
}

static struct debug_place place_of(const struct scan *scan, const struct function_site *function)
{
	const struct point *point = function->point;
	bool is_inlined = function->copy.inlined_die;

	return (struct debug_place){
		.info = debug_info_of(scan->file, &scan->search->enumerations),
		.kind = is_inlined	      ? PLACE_WITHIN
			: function->is_return ? PLACE_RETURN
					      : PLACE_ENTRY,
		.address = is_inlined ? point->address : function->copy.entry,
		.inlined_die = function->copy.inlined_die,
		.stack_growth = point->stack_growth,
		.changed_registers = point->changed_registers,
		.is_global = function->copy.is_global,
		.is_clone = function_is_clone(function),
		.find_spill = find_spill,
		.code = &scan->code,
	};
}

static int hand_over(struct scan *scan, const struct function_match *match,
		     const struct points *points, const sought_list *wanted_by, bool is_return)
{
	char *name = xasprintf("%s%s", match->name, is_return ? FUNCTION_RETURN : "");
	int error = 0;

	for (size_t i = 0; wanted_by->count && i < points->list.count && !error; i++) {
		const struct point *point = &points->list.items[i];
		struct function_site function = {
			.image = &scan->image,
			.set = scan->code.set,
			.copy = match->copy,
			.points = points,
			.point = point,
			.offset = segment_offset(
				image_segment_at(&scan->image, point->address, 1, PF_X),
				point->address),
			.is_go = code_is_go(&scan->code, point->address),
			.is_return = is_return,
			.wanted_by = wanted_by,
		};
		struct site site = { .source = &function_source,
				     .provider = FUNCTION_PROVIDER,
				     .name = name,
				     .address = point->address,
				     .pointer_size = sizeof(uint64_t),
				     .scope = point->kind == POINT_UNWIND ? NULL : &debug_scope,
				     .place = place_of(scan, &function),
				     .function = &function,
				     .usdt = { scan->search, scan->file, NULL } };

		error = scan->handler(scan->context, &site);
	}
	free(name);
	return error;
}

// A span needs both of its ends.
static void drop_spans(sought_list *list)
{
	size_t kept = 0;

	vec_each(sought, list)
		if (!pattern_is_of_call((*sought)->question, (*sought)->pattern))
			list->items[kept++] = *sought;
	list->count = kept;
}

static void find_returns(struct scan *scan, const struct function_match *match,
			 struct points *returns, const address_list *cold_parts,
			 const struct needs *at_entry, const struct needs *at_span_end)
{
	if (match->copy.inlined_die) {
		remark(scan, REMARK_NOT_TIMED, match->name, NULL);
		return;
	}
	points_at_returns(returns, &scan->code, match->copy.entry, cold_parts, at_entry,
			  at_span_end);
	if (returns->obstacle)
		remark(scan, REMARK_LEFT_OUT, match->name, returns);
	else if (returns->never_returns)
		remark(scan, REMARK_NEVER_RETURNS, match->name, NULL);
}

static int add_copy(struct scan *scan, struct group copy, const address_list *cold_parts)
{
	const struct function_match *match = copy.first;
	struct needs needs = { .markers = &scan->markers,
			       .is_patched = scan->search->target->is_in_process };
	struct needs end_needs = needs;
	bool is_for_spans = true;
	sought_list at_entry = { 0 }, at_return = { 0 };
	struct points entry = { 0 }, returns = { 0 };
	int error;

	for (const struct function_match *each = copy.first; each < copy.end; each++) {
		bool is_return = each->sought->pattern->is_return;

		vec_push(is_return ? &at_return : &at_entry, each->sought);
		is_for_spans &= !is_return ||
				pattern_is_of_call(each->sought->question, each->sought->pattern);
		function_arguments_need(is_return ? &end_needs : &needs, each->sought, &scan->code,
					match->copy.entry, scan->has_debug_data);
		if (each->sought->question->has_cpu_parts &&
		    code_is_go(&scan->code, match->copy.entry))
			remark(scan, REMARK_GOROUTINE_CPU, match->name, NULL);
	}
	if (at_return.count)
		find_returns(scan, match, &returns, cold_parts, &needs,
			     is_for_spans ? &end_needs : NULL);
	if (returns.obstacle || match->copy.inlined_die)
		drop_spans(&at_entry);
	if (at_entry.count && match->copy.inlined_die)
		points_at_inlined_copy(&entry, &scan->code, match->copy.entry);
	else if (at_entry.count)
		points_at_entry(&entry, &scan->code, match->copy.entry, &needs);
	entry.has_tail_calls = returns.has_tail_calls;
	entry.may_defer = returns.may_defer;
	entry.never_returns = returns.never_returns;
	if (entry.obstacle) {
		remark(scan, REMARK_LEFT_OUT, match->name, &entry);
		drop_spans(&at_return);
	}
	error = hand_over(scan, match, &entry, &at_entry, false)
			?: hand_over(scan, match, &returns, &at_return, true);
	points_free(&entry);
	points_free(&returns);
	vec_free(&at_entry);
	vec_free(&at_return);
	return error;
}

// Each call to a part has passed the function's first tests. So the part stands for the function
// only where those have all been inlined, and nothing tells where.
static int add_name(struct scan *scan, struct group named)
{
	address_list cold_parts = { 0 };
	struct group copy = { named.first, named.first };
	int error = 0;

	for (const struct function_match *match = named.first; match < named.end; match++)
		if (match->piece == PIECE_COLD)
			vec_push(&cold_parts, match->copy.entry);
	for (; !error && copy.first < named.end && copy.first->piece == named.first->piece &&
	       copy.first->piece != PIECE_COLD;
	     copy.first = copy.end) {
		while (copy.end < named.end && copy.end->copy.entry == copy.first->copy.entry &&
		       copy.end->copy.inlined_die == copy.first->copy.inlined_die)
			copy.end++;
		error = add_copy(scan, copy, &cold_parts);
	}
	vec_free(&cold_parts);
	return error;
}

// An IFUNC's symbol is its resolver, which runs once. Each function that it may choose takes its
// place.
static void resolve_ifuncs(struct scan *scan)
{
	function_match_list resolved = { 0 };

	vec_each(match, &scan->matches) {
		address_list candidates = { 0 };

		if (!match->is_ifunc) {
			vec_push(&candidates, match->copy.entry);
		} else if (!ifunc_candidates(&scan->code, match->copy.entry, &candidates)) {
			remark(scan, REMARK_IFUNC, match->name, NULL);
			scan->remarks[REMARK_IFUNC].last_name = match->copy.symbol;
		}
		vec_each(candidate, &candidates) {
			struct function_match *added = vec_push(&resolved, *match);

			added->name = xstrdup(match->name);
			added->copy.entry = *candidate;
		}
		vec_free(&candidates);
	}
	function_matches_free(&scan->matches);
	scan->matches = resolved;
}

static int compare_addresses(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static int add_matches(struct scan *scan)
{
	struct group named;
	int error = 0;

	for (size_t i = 0; i < scan->file->site_count; i++)
		vec_push(&scan->markers, scan->file->sites[i].address);
	vec_each(match, &scan->matches)
		if (match->copy.inlined_die)
			vec_push(&scan->markers, match->copy.entry);
	if (scan->markers.count)
		qsort(scan->markers.items, scan->markers.count, sizeof(uint64_t),
		      compare_addresses);
	resolve_ifuncs(scan);
	function_matches_sort(&scan->matches);
	named = (struct group){ scan->matches.items, scan->matches.items };
	for (const struct function_match *end = named.first + scan->matches.count;
	     !error && named.first < end; named.first = named.end) {
		while (named.end < end && !strcmp(named.end->name, named.first->name))
			named.end++;
		error = add_name(scan, named);
	}
	return error;
}

static void find_unwinding(struct scan *scan)
{
	vec_each(sought, &scan->search->patterns)
		if (sought->pattern->source == SOURCE_FUNCTION &&
		    pattern_matches(sought->pattern, FUNCTION_PROVIDER, FUNCTION_UNWIND) &&
		    (scan->unwinding.count || unwinding_is_among(&scan->symbols))) {
			sought->nearest.has_match = true;
			vec_push(&scan->unwinding, sought);
		}
}

static int add_unwinding(struct scan *scan)
{
	struct points points;
	int error;

	if (!scan->unwinding.count)
		return 0;
	points_at_unwinding(&points, &scan->code, &scan->symbols);
	error = hand_over(scan, &(struct function_match){ .name = FUNCTION_UNWIND }, &points,
			  &scan->unwinding, false);
	points_free(&points);
	return error;
}

// Whether it is a program, or the file that the user has named.
static bool is_main_file(const struct scan *scan)
{
	Elf_Data *dynamic = image_section_data(image_section_of_type(scan->image.elf, SHT_DYNAMIC));
	GElf_Dyn entry;

	for (int i = 0; dynamic && gelf_getdyn(dynamic, i, &entry); i++)
		if (entry.d_tag == DT_DEBUG)
			return true;
	return scan->image.header.e_type == ET_EXEC || scan->search->target->file;
}

// Looking through the separate debug data of every library would delay each start.
static bool may_have_inlined_matches(const struct scan *scan)
{
	return scan->matches.count || is_main_file(scan) ||
	       image_section(scan->image.elf, ".debug_info");
}

// Functions can be probed without debug data, so damage to that does not end the run.
static void find_inlined_copies(struct scan *scan)
{
	struct diag_message why;
	int error = diag_captured(
		&why, function_matches_in_debug_data(&scan->matches, scan->search, scan->file));

	scan->has_debug_data = error != -ENOENT;
	if (error && error != -ENOENT)
		diag_note("calls that the compiler has inlined may be missed: %s", why.text);
}

static void find_matches(struct scan *scan)
{
	struct search *search = scan->search;

	if (!scan->symbols.has_statics && !search->stripped_program && is_main_file(scan))
		search->stripped_program = xstrdup(scan->file->path);
	function_matches_in_symbols(&scan->matches, search, &scan->symbols);
	if (may_have_inlined_matches(scan))
		find_inlined_copies(scan);
	function_matches_report(&scan->matches,
				scan->matches.count &&
					image_exports(&scan->image, "_dl_debug_state"));
}

static int scan_matches(struct scan *scan)
{
	const char *path = scan->file->path;
	struct diag_message why;
	int error;

	if (!instruction_set_of(&scan->image))
		return diag_error(
			ENOEXEC,
			"cannot probe the functions of %s: only 64-bit x86 and arm64 code is understood",
			path);
	if (scan->symbols.is_old_go)
		return diag_error(
			ENOEXEC, "cannot probe the functions of %s: build it with Go 1.18 or later",
			path);
	error = diag_captured(&why, code_open(&scan->code, &scan->image, &scan->symbols));
	if (error)
		diag_note("cannot probe the functions of %s: %s", path, why.text);
	else
		error = add_matches(scan) ?: add_unwinding(scan);
	code_close(&scan->code);
	if (!error && scan->matches.count && !scan->has_debug_data && !scan->search->is_listing)
		diag_note("%s has no debug data, so calls that the compiler has inlined are missed",
			  path);
	return error;
}

static bool wants_functions(const struct search *search)
{
	vec_each(sought, &search->patterns)
		if (sought->pattern->source == SOURCE_FUNCTION)
			return true;
	return false;
}

static int each_site(struct search *search, struct usdt_file *file, site_handler *handler,
		     void *context)
{
	struct scan scan = {
		.search = search, .file = file, .handler = handler, .context = context
	};
	struct diag_message why;
	int error = 0;

	if (!wants_functions(search))
		return 0;
	if (diag_captured(&why, image_open(&scan.image, usdt_file_image(file)->fd)
					?: image_read_layout(&scan.image))) {
		image_close(&scan.image);
		return 0;
	}
	function_symbols_read(&scan.symbols, &scan.image, file->path, file->root);
	if (!search->is_only_for_unwinding)
		find_matches(&scan);
	if (instruction_set_of(&scan.image) && !scan.symbols.is_old_go)
		find_unwinding(&scan);
	if (scan.matches.count || scan.unwinding.count)
		error = scan_matches(&scan);
	make_remarks(&scan);
	function_matches_free(&scan.matches);
	vec_free(&scan.unwinding);
	vec_free(&scan.markers);
	function_symbols_free(&scan.symbols);
	image_close(&scan.image);
	return error;
}

const struct source function_source = {
	.kind = SOURCE_FUNCTION,
	.is_in_process = true,
	.arguments_max = USDT_OPERANDS_MAX,
	.each_site = each_site,
	.describe = function_arguments_describe,
};
