#include "engine/patch_points.h"

#include "patch/choice.h"
#include "patch/fitness.h"
#include "stub/stub.h"

#include <elf.h>

struct patch_point *patch_points_add(struct binary *binary, const char *provider, const char *name,
				     uint64_t address)
{
	return vec_push(&binary->points,
			(struct patch_point){
				.address = address,
				.offset = binary->uprobes.items[binary->uprobes.count - 1].offset,
				.name = xasprintf("%s:%s", provider, name) });
}

size_t patch_points_further_ways(const struct binary *binary)
{
	size_t count = 0;

	vec_each(point, &binary->points)
		count += point->is_further_way;
	return count;
}

static int compare_points(const void *left, const void *right)
{
	return COMPARE(((const struct patch_point *)left)->offset,
		       ((const struct patch_point *)right)->offset);
}

// Several sites may share an instruction. It then has one point.
static void sort_points(patch_point_list *points)
{
	struct patch_point *kept = points->items;

	qsort(kept, points->count, sizeof *kept, compare_points);
	for (struct patch_point *point = kept + 1; point < points->items + points->count; point++)
		if (point->offset == kept->offset)
			free(point->name);
		else
			*++kept = *point;
	points->count = kept + 1 - points->items;
}

static const char *file_obstacle(const struct binary *binary, const struct usdt_file *file)
{
	struct diag_message why;

	if (!stub_code().size || file->machine != EM_X86_64 ||
	    file->pointer_size != sizeof(uint64_t))
		return "only x86-64 code is patched";
	if (binary->markers.has_writable_code)
		return "the file's code is writable";
	if (fitness_is_go(binary->fd))
		return "it is a Go program, whose stacks have no room to spare";
	if (diag_captured(&why, instruction_set_x86_64.prepare()))
		return "patching needs the Capstone library";
	return NULL;
}

// The kernel takes a semaphore's count away with each breakpoint that becomes a jump, so we raise
// every semaphore ourselves too.
static void raise_own_semaphore(struct markers *markers, uint64_t address)
{
	vec_each(known, &markers->semaphores) {
		if (known->address == address) {
			known->is_raised_by_kernel = false;
			return;
		}
	}
	vec_push(&markers->semaphores, (struct manual_semaphore){ .address = address });
}

void patch_points_finish(struct binary *binary, const struct usdt_file *file)
{
	patch_point_list *points = &binary->points;
	const char *obstacle;
	bool *has_uprobe;

	if (!points->count)
		return;
	obstacle = file_obstacle(binary, file);
	sort_points(points);
	has_uprobe = xcalloc(points->count, sizeof *has_uprobe);
	vec_each(uprobe, &binary->uprobes) {
		struct patch_point *point =
			bsearch(&(struct patch_point){ .offset = uprobe->offset }, points->items,
				points->count, sizeof *point, compare_points);

		if (!point)
			continue;
		if (has_uprobe[point - points->items])
			point->obstacle = "its instruction has several uprobes";
		has_uprobe[point - points->items] = true;
		point->first_step = uprobe->cookie;
	}
	free(has_uprobe);
	vec_each(point, points) {
		point->obstacle = obstacle ?: point->obstacle;
		point->semaphore = markers_find(&binary->markers, point->address)->semaphore;
		if (!point->obstacle)
			point_read(point, binary->fd, &binary->markers);
		if (!point->obstacle && point->semaphore)
			raise_own_semaphore(&binary->markers, point->semaphore);
	}
}
