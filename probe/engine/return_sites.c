#include "engine/return_sites.h"

#include "engine/catalog.h"
#include "plan/return_site_plans.h"

#include <bpf/bpf.h>
#include <search.h>

struct caller_code {
	struct image image;
	struct function_symbols symbols;
	struct code code;
	bool has_symbols, is_readable;
};

static int compare_points(const void *left, const void *right)
{
	const struct caller_point *a = left, *b = right;

	return COMPARE(a->address, b->address) ?: COMPARE(a->is_return_site, b->is_return_site)
	       ?: COMPARE(a->stack_words, b->stack_words);
}

// A return site ends all calls of its frame too. A later uprobe at its address would run first, and
// forget them.
static bool is_served(const struct return_sites *sites, struct caller_point point)
{
	if (tfind(&point, &sites->points, compare_points))
		return true;
	point.is_return_site = true;
	return tfind(&point, &sites->points, compare_points);
}

// The kernel refuses a second uprobe on an instruction unless it has the same semaphore.
static uint64_t semaphore_offset_at(const struct binary *binary, uint64_t address)
{
	const struct marker *marker =
		binary->markers.sites.count ? markers_find(&binary->markers, address) : NULL;

	if (marker && marker->semaphore)
		vec_each(uprobe, &binary->uprobes)
			if (uprobe->offset == marker->offset)
				return uprobe->semaphore_offset;
	return 0;
}

static void add_uprobe(struct binary *binary, const struct image *image,
		       const struct caller_point *point)
{
	struct return_sites *sites = &binary->return_sites;
	struct uprobe_site uprobe = {
		.offset = segment_offset(image_segment_at(image, point->address, 1, PF_X),
					 point->address),
		.semaphore_offset = semaphore_offset_at(binary, point->address),
		.cookie = sites->first_steps[point->is_return_site][point->is_go] +
			  (uint64_t)point->stack_words * STEP_SLOTS,
	};

	tsearch(xmemdup(point, sizeof *point), &sites->points, compare_points);
	vec_push(&binary->uprobes, uprobe);
}

// The kernel runs an instruction's uprobes newest first, so a call ends before any other hit there.
static void add_points(struct binary *binary, const struct image *image,
		       const caller_point_list *points)
{
	vec_each(point, points)
		if (!is_served(&binary->return_sites, *point))
			add_uprobe(binary, image, point);
	vec_each(point, points)
		markers_add_instruction(&binary->markers, image, point->address);
	markers_sort(&binary->markers);
}

void return_sites_plan(struct binary *binary, struct plan *plan, const caller_point_list *points)
{
	struct return_sites *sites = &binary->return_sites;
	struct image image;

	sites->has_plans = return_site_plans_needed(plan->questions);
	for (int kind = 0; sites->has_plans && kind < 4; kind++) {
		struct caller_point point = { .is_return_site = kind / 2, .is_go = kind % 2 };

		sites->first_steps[point.is_return_site][point.is_go] = plan->steps.count;
		return_site_plans_add(&plan->steps, plan->questions, &point);
	}
	if (!points->count)
		return;
	if (!image_open(&image, binary->fd) && !image_read_layout(&image))
		add_points(binary, &image, points);
	image_close(&image);
}

static void close_code(struct caller_code *caller)
{
	if (!caller)
		return;
	code_close(&caller->code);
	if (caller->has_symbols)
		function_symbols_free(&caller->symbols);
	image_close(&caller->image);
	free(caller);
}

static int read_code(struct caller_code *caller, const struct binary *binary, bool with_symbols)
{
	int error = image_open(&caller->image, binary->fd) ?: image_read_layout(&caller->image);

	if (error || instruction_set_of(&caller->image) != &INSTRUCTION_SET_NATIVE)
		return error ?: -ENOEXEC;
	if ((caller->has_symbols = with_symbols))
		function_symbols_read(&caller->symbols, &caller->image, binary->path, -1);
	return code_open(&caller->code, &caller->image, &caller->symbols);
}

static struct caller_code *open_code(struct binary *binary, bool with_symbols)
{
	struct caller_code *caller = xcalloc(1, sizeof *caller);
	struct diag_message ignored;

	close_code(binary->return_sites.code);
	caller->is_readable = !diag_captured(&ignored, read_code(caller, binary, with_symbols));
	return binary->return_sites.code = caller;
}

static uint64_t address_at(const struct image *image, uint64_t offset)
{
	vec_each(segment, &image->segments)
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
		    offset - segment->p_offset < segment->p_filesz)
			return offset - segment->p_offset + segment->p_vaddr;
	return 0;
}

bool return_sites_add_at(struct binary *binary, uint64_t offset)
{
	struct caller_code *caller = binary->return_sites.code ?: open_code(binary, false);
	uint64_t address = address_at(&caller->image, offset);
	caller_point_list points = { 0 };
	bool has_points;

	// A thread is waiting, so symbols are read only where the unwind table does not tell.
	if (caller->is_readable && !caller->has_symbols && !code_extent_at(&caller->code, address))
		caller = open_code(binary, true);
	has_points = caller->is_readable && binary->return_sites.has_plans &&
		     caller_points_add(&points, &caller->code, address);
	add_points(binary, &caller->image, &points);
	vec_free(&points);
	return has_points;
}

static int answers_fd(const struct catalog *catalog)
{
	return engine_map_fd(catalog->engine, "return_sites");
}

void return_sites_answer(struct binary *binary, const struct catalog *catalog,
			 const struct return_site_key *key, bool is_armed)
{
	uint64_t state = is_armed ? RETURN_SITE_ARMED : RETURN_SITE_REFUSED;

	if (!bpf_map_update_elem(answers_fd(catalog), key, &state, BPF_ANY) && binary)
		vec_push(&binary->return_sites.keys, *key);
}

void return_sites_forget_process(struct binary *binary, const struct catalog *catalog, pid_t pid)
{
	struct return_sites *sites = &binary->return_sites;
	size_t kept = 0;

	vec_each(key, &sites->keys)
		if ((pid_t)key->pid == pid)
			bpf_map_delete_elem(answers_fd(catalog), key);
		else
			sites->keys.items[kept++] = *key;
	sites->keys.count = kept;
}

void return_sites_free(struct binary *binary, const struct catalog *catalog)
{
	struct return_sites *sites = &binary->return_sites;

	vec_each(key, &sites->keys)
		bpf_map_delete_elem(answers_fd(catalog), key);
	vec_free(&sites->keys);
	tdestroy(sites->points, free);
	close_code(sites->code);
	*sites = (struct return_sites){ 0 };
}
