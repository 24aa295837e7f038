#include "patch/choice.h"

#include "bpf/registers.h"
#include "code/body.h"
#include "code/references.h"
#include "patch/layout.h"

enum { MOVE_MAX = 48 };

// Libraries lie side by side, so this much around one is likely to be taken.
#define LIBRARY_NEIGHBOURHOOD (32LL << 20)
#define PROGRAM_NEIGHBOURHOOD (1LL << 20)

struct chooser {
	const struct usdt_file *file;
	pid_t thread; // whose process is yet to be looked at; or 0
	// Of a process that has the file loaded. Without one, the choice goes by what is mostly
	// free.
	struct space space;
	struct layout layout;
	uint64_t bias;
	bool has_process;
	struct code code;
	enum { CODE_UNREAD, CODE_READ, CODE_UNREADABLE } code_state;
};

void point_read(struct patch_point *point, int fd, const struct markers *neighbours)
{
	uint8_t code[2 * FINGERPRINT_BYTES];
	ssize_t size = pread(fd, code, sizeof code, (off_t)point->offset);

	point_describe(point, code, MAX(size, 0), neighbours);
}

struct chooser *chooser_new(const struct usdt_file *file, pid_t thread)
{
	struct chooser chooser = { .file = file, .thread = thread, .space.memory = -1 };

	return file->machine == EM_X86_64 && file->pointer_size == sizeof(uint64_t)
		       ? xmemdup(&chooser, sizeof chooser)
		       : NULL;
}

static void look_at_process(struct chooser *chooser, const struct usdt_site *site)
{
	struct file_numbers numbers = file_numbers_of(usdt_file_image(chooser->file)->fd);

	space_open(&chooser->space, chooser->thread);
	chooser->thread = 0;
	vec_each(mapping, &chooser->space.maps.mappings) {
		if (!mapping->is_executable || !mapping_may_be_of(mapping, &numbers) ||
		    site->offset - mapping->offset >= mapping->end - mapping->start)
			continue;
		chooser->bias = mapping->start - mapping->offset + site->offset - site->address;
		chooser->has_process = true;
	}
	layout_open(&chooser->layout, &chooser->space, true);
}

void chooser_free(struct chooser *chooser)
{
	if (!chooser)
		return;
	if (chooser->code_state != CODE_UNREAD)
		code_close(&chooser->code);
	layout_close(&chooser->layout);
	space_close(&chooser->space);
	free(chooser);
}

static bool is_likely_free(const struct image *image, int64_t address)
{
	bool is_program =
		image->header.e_type == ET_EXEC || image_segment_of_type(image, PT_INTERP);
	int64_t margin = is_program ? PROGRAM_NEIGHBOURHOOD : LIBRARY_NEIGHBOURHOOD;

	vec_each(segment, &image->segments)
		if (segment->p_type == PT_LOAD && address > (int64_t)segment->p_vaddr - margin &&
		    address < (int64_t)(segment->p_vaddr + segment->p_memsz) + margin)
			return false;
	return image->header.e_type != ET_EXEC || address > margin;
}

static bool has_room(struct chooser *chooser, const struct usdt_site *site, unsigned distance)
{
	const struct image *image = usdt_file_image(chooser->file);
	struct patch_point point = { .address = site->address + distance,
				     .offset = site->offset + distance };

	point_read(&point, image->fd, NULL);
	if (point.obstacle)
		return false;
	if (chooser->has_process)
		return layout_has_room(&chooser->layout, &point, chooser->bias);
	point_distances(&point, &chooser->layout.distances);
	vec_each(each, &chooser->layout.distances)
		if (point.kind != POINT_LONG_JUMP &&
		    !is_likely_free(image, (int64_t)point.address + *each))
			return false;
	return true;
}

// Function symbols would add little to the unwind table, and take long to read.
static bool read_code(struct chooser *chooser)
{
	struct diag_message why;

	if (chooser->code_state == CODE_UNREAD)
		chooser->code_state =
			diag_captured(&why,
				      code_open(&chooser->code, usdt_file_image(chooser->file),
						&(struct function_symbols){ 0 }))
				? CODE_UNREADABLE
				: CODE_READ;
	return chooser->code_state == CODE_READ;
}

// Whether direct jumps are all that leads into the code, as far as it shows that by itself.
static bool has_only_direct_jumps(const struct code *code, const struct extent *extent)
{
	struct body body;
	bool has_only;

	body_read(&body, code, extent->range.start);
	has_only = !body.unknown_address && !body.parts.items->has_hidden_targets;
	body_free(&body);
	return has_only;
}

// A part that was split off a function has that one's frame from its start, and may be in its jump
// tables. The part's own jumps show which function that is.
static bool is_entered_directly(struct code *code, const struct extent *extent)
{
	const struct extent *function = NULL, *other;
	struct instruction jump;

	if (!has_only_direct_jumps(code, extent))
		return false;
	if (!code_has_frame(code, extent->range.start))
		return true;
	for (uint64_t at = extent->range.start; range_has(extent->range, at); at += jump.size) {
		if (!code_decode(code, at, &jump))
			return false;
		if (jump.flow != FLOW_JUMP || range_has(extent->range, jump.target) ||
		    (other = code_extent_at(code, jump.target)) == function)
			continue;
		if (!other || !has_only_direct_jumps(code, other))
			return false;
		function = other;
	}
	return function;
}

static bool is_jump_target(struct code *code, uint64_t address)
{
	branch_list branches = { 0 };
	bool is_target = code_marks(code, address) & MARK_TARGET;

	references_to(code, (struct address_range){ address, 1 }, &branches);
	vec_each(branch, &branches) {
		uint8_t marks = code_marks(code, branch->source);

		// A branch with a prefix is found at its second byte.
		is_target |= !marks || marks & MARK_START ||
			     code_marks(code, branch->source - 1) & MARK_START;
	}
	vec_free(&branches);
	return is_target;
}

static bool is_site(const struct usdt_file *file, uint64_t address)
{
	for (size_t i = 0; i < file->site_count; i++)
		if (file->sites[i].address == address)
			return true;
	return false;
}

struct needs {
	uint64_t registers;
	bool memory, same_place;
};

static struct step *end_of_plans(struct step *plan)
{
	for (bool has_next = true; has_next;) {
		const struct plan_header *header = (const void *)plan;

		has_next = header->flags & PLAN_HAS_NEXT;
		plan += 1 + header->step_count;
	}
	return plan;
}

// Only sums take the instruction pointer, to find where the file is loaded. `moved` keeps them
// right.
static struct needs visit_steps(struct step *step, unsigned moved)
{
	struct needs needs = { .registers = REGISTER_BIT(MACHINE_SP) };
	struct step *end = end_of_plans(step), *next_plan = step;

	for (; step < end; step++) {
		if (step == next_plan) {
			const struct plan_header *header = (const void *)step;

			needs.same_place |= header->features & FEATURE_STACK;
			next_plan += 1 + header->step_count;
			continue;
		}
		needs.registers |= REGISTER_BIT(step->a) | REGISTER_BIT(step->b);
		needs.memory |= step->op == OP_LOAD || step->op == OP_STRING ||
				step->op == OP_GUESS || step->op == OP_READ;
		if (step->a == MACHINE_IP || step->b == MACHINE_IP)
			step->immediate -= moved;
	}
	return needs;
}

static bool can_be_passed(const struct instruction *instruction, const struct needs *needs)
{
	return instruction->flow == FLOW_NEXT && !instruction->stack_growth &&
	       !(instruction->written & needs->registers) &&
	       (!needs->memory || instruction->stores == STORES_NOTHING);
}

static unsigned find_distance(struct chooser *chooser, const struct usdt_site *site,
			      const struct needs *needs)
{
	struct code *code = &chooser->code;
	const struct extent *extent = code_extent_at(code, site->address);
	struct instruction instruction;
	unsigned distance = 0;

	if (!extent || !is_entered_directly(code, extent))
		return 0;
	while (distance < MOVE_MAX && code_decode(code, site->address + distance, &instruction) &&
	       can_be_passed(&instruction, needs)) {
		distance += instruction.size;
		if (!range_has(extent->range, site->address + distance) ||
		    is_site(chooser->file, site->address + distance) ||
		    is_jump_target(code, site->address + distance))
			break;
		if (has_room(chooser, site, distance))
			return distance;
	}
	return 0;
}

unsigned chooser_move(struct chooser *chooser, const struct usdt_site *site,
		      struct step *first_plan)
{
	struct needs needs = visit_steps(first_plan, 0);
	struct diag_message why;
	unsigned distance;

	if (chooser->thread)
		look_at_process(chooser, site);
	if (needs.same_place || diag_captured(&why, instruction_set_x86_64.prepare()) ||
	    has_room(chooser, site, 0) || !read_code(chooser))
		return 0;
	distance = find_distance(chooser, site, &needs);
	visit_steps(first_plan, distance);
	return distance;
}
