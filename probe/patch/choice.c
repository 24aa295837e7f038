#include "patch/choice.h"

#include "bpf/arithmetic.h"
#include "bpf/control.h"
#include "bpf/registers.h"
#include "bpf/variants/features.h"
#include "patch/fitness.h"
#include "patch/layout.h"
#include "stub/plans.h"
#include "stub/stub.h"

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
	bool has_process, is_unfit, spans_lack_room;
	bool needs_kernel[QUESTIONS_MAX];
	VEC(uint64_t) chosen;
	const struct usdt_site *site; // whose turn it is
	enum room wanted_room;
	struct marker_file *markers;
};

void point_read(struct patch_point *point, int fd, const struct markers *neighbours)
{
	uint8_t code[2 * FINGERPRINT_BYTES];
	ssize_t size = pread(fd, code, sizeof code, (off_t)point->offset);

	point_describe(point, code, MAX(size, 0), neighbours);
}

struct chooser *chooser_new(struct marker_file *markers, const question_list *questions,
			    pid_t thread)
{
	const struct usdt_file *file = markers->file;
	struct chooser chooser = {
		.file = file, .markers = markers, .thread = thread, .space.memory = -1
	};

	for (size_t i = 0; i < questions->count; i++)
		chooser.needs_kernel[i] = stub_question_obstacle(&questions->items[i]);
	return file->machine == EM_X86_64 && file->pointer_size == sizeof(uint64_t)
		       ? xmemdup(&chooser, sizeof chooser)
		       : NULL;
}

static void look_at_process(struct chooser *chooser, const struct usdt_site *site)
{
	struct file_numbers numbers = file_numbers_of(usdt_file_image(chooser->file)->fd);

	space_open(&chooser->space, chooser->thread);
	chooser->is_unfit = fitness_obstacle(chooser->thread);
	chooser->thread = 0;
	vec_each(mapping, &chooser->space.maps.mappings) {
		if (!mapping->is_executable || !mapping_may_be_of(mapping, &numbers) ||
		    site->offset - mapping->offset >= mapping->end - mapping->start)
			continue;
		chooser->bias = mapping->start - mapping->offset + site->offset - site->address;
		chooser->has_process = true;
	}
	layout_open(&chooser->layout, &chooser->space, MAP_PAST_HEAP);
}

void chooser_free(struct chooser *chooser)
{
	if (!chooser)
		return;
	vec_free(&chooser->chosen);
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

static bool has_likely_room(const struct image *image, const struct patch_point *point,
			    distance_list *pads)
{
	struct detour detour;
	bool has_room = false;

	for (unsigned number = 0; !has_room && point_detour(point, number, &detour); number++) {
		point_pads(point, detour, pads);
		has_room = true;
		vec_each(distance, pads)
			has_room &= is_likely_free(image, (int64_t)point->address + *distance);
	}
	return has_room;
}

static enum room find_room(struct chooser *chooser, uint64_t address)
{
	const struct image *image = usdt_file_image(chooser->file);
	struct patch_point point = { .address = address,
				     .offset = chooser->site->offset + address -
					       chooser->site->address };

	point_read(&point, image->fd, NULL);
	if (point.obstacle)
		return ROOM_NONE;
	if (chooser->has_process)
		return layout_find_room(&chooser->layout, &point, chooser->bias);
	return has_likely_room(image, &point, &chooser->layout.pads) ? ROOM_FREE : ROOM_NONE;
}

static bool has_room(void *context, uint64_t address)
{
	struct chooser *chooser = context;

	return find_room(chooser, address) >= chooser->wanted_room;
}

static bool is_taken(void *context, uint64_t address)
{
	const struct chooser *chooser = context;

	vec_each(chosen, &chooser->chosen)
		if (*chosen == address)
			return true;
	return marker_file_has_site(chooser->markers, address);
}

static void add_needs(struct stand_in_needs *needs, const struct step *step)
{
	bool loads_at_offset =
		step->op == OP_LOAD && step->a < MACHINE_REGISTERS && step->b == REGISTER_ZERO;
	int64_t end = (int64_t)(step->immediate + step_load_size(step));

	needs->registers |= REGISTER_BIT(step->a) | REGISTER_BIT(step->b);
	if (loads_at_offset && needs->memory == READS_NOTHING) {
		needs->memory = READS_AT_BASE;
		needs->base = step->a;
		needs->end_offset = end;
	} else if (loads_at_offset && needs->base == step->a) {
		needs->end_offset = MAX(needs->end_offset, end);
	} else if (step->op == OP_LOAD || step->op == OP_STRING || step->op == OP_GUESS ||
		   step->op == OP_READ) {
		needs->memory = READS_ANYWHERE;
	}
}

// Returns false if a question needs the kernel.
static bool find_needs(const struct chooser *chooser, const struct step *first_plan,
		       struct stand_in_needs *needs)
{
	uint32_t features = 0;

	*needs = (struct stand_in_needs){ .reach = STAND_IN_REACH, .may_branch = true };
	FOR_EACH_PLAN(plan, first_plan) {
		if (chooser->needs_kernel[plan->question])
			return false;
		features |= plan->features;
		for (size_t i = 0; i < plan->step_count; i++)
			add_needs(needs, &steps_of(plan)[i]);
	}
	// Spans and recordings tell hits apart by their frames.
	if (features & (FEATURE_PAIR | FEATURE_RECORD))
		needs->registers |= REGISTER_BIT(MACHINE_SP);
	needs->order = features & (FEATURE_STREAM | FEATURE_PAIR);
	needs->may_pass_sites = !(features & (~FEATURES_OF_TABLE | FEATURE_LIMIT));
	return true;
}

struct stand_ins chooser_find(struct chooser *chooser, const struct usdt_site *site,
			      const struct step *first_plan)
{
	struct stand_in_search search = { .is_taken = is_taken,
					  .has_room = has_room,
					  .context = chooser };
	struct stand_ins found = { 0 };
	struct diag_message why;
	enum room own_room;

	chooser->site = site;
	if (chooser->thread)
		look_at_process(chooser, site);
	if (chooser->is_unfit || !find_needs(chooser, first_plan, &search.needs) ||
	    diag_captured(&why, instruction_set_x86_64.prepare()))
		return found;
	own_room = find_room(chooser, site->address);
	for (chooser->wanted_room = ROOM_FREE; chooser->wanted_room > own_room && !found.count &&
					       (search.code = marker_file_code(chooser->markers));
	     chooser->wanted_room--)
		found = stand_ins_find(&search, site->address);
	for (size_t i = 0; i < found.count; i++)
		vec_push(&chooser->chosen, found.addresses[i]);
	chooser->spans_lack_room |=
		own_room == ROOM_NONE && !found.count && stub_site_has_spans(first_plan);
	return found;
}

bool chooser_may_move(const struct chooser *chooser, const struct step *first_plan)
{
	return !chooser->spans_lack_room || !stub_site_has_spans(first_plan);
}
