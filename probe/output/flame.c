// The rows are sorted into groups by their first frame, each group by its second frame, and so on.
// No tree of all frames is built, as a million rows could make that very large.
#include "output/flame.h"

#include "output/flame_path.h"

// Among more rows than this, a group with less than 1/SHARE_MIN of the weight is not looked into.
enum { FEW_ROWS = 1000, SHARE_MIN = 10000 };

struct path {
	const struct summary_row *row;
	size_t rank; // of the row in its view
	// At the level that is being sorted:
	bool has_frame;
	struct datum frame;
	const struct tuple *key; // that the frame is from
};

struct group {
	struct flame_box box;
	size_t parent;
	struct path *paths; // those that pass through the box
	size_t path_count, rank;
	bool is_kept;
	wide_int next_start, rest_weight; // of the boxes on top of it
	size_t rest_count;
};

struct builder {
	const struct question *question;
	VEC(struct group) groups; // level by level, and siblings together
	wide_int least_weight;
};

static int compare_frames(const struct path *a, const struct path *b)
{
	int order = a->has_frame - b->has_frame;

	if (order || !a->has_frame)
		return order;
	order = key_compare_values(&a->frame, &b->frame);
	if (order || !a->frame.is_cut)
		return order;
	return COMPARE(a->key->cut_hash, b->key->cut_hash);
}

static int by_frame_then_rank(const void *left, const void *right)
{
	const struct path *a = left, *b = right;

	return compare_frames(a, b) ?: COMPARE(a->rank, b->rank);
}

static int by_rank(const void *left, const void *right)
{
	return COMPARE(((const struct group *)left)->rank, ((const struct group *)right)->rank);
}

static void add_to_rest(struct group *parent, const struct group *child)
{
	parent->rest_count++;
	parent->rest_weight += child->box.weight;
}

// Gives each path its frame at this depth, and brings those with the same one together.
static void sort_paths(const struct question *question, struct path *paths, size_t count,
		       size_t depth)
{
	bool are_alike = true;

	for (struct path *path = paths; path < paths + count; path++) {
		path->has_frame = flame_path_frame(question, path->row, depth, &path->frame);
		path->key = flame_path_key(question, path->row, depth);
		are_alike = are_alike && !compare_frames(paths, path);
	}
	if (!are_alike)
		qsort(paths, count, sizeof *paths, by_frame_then_rank);
}

static void add_children(struct builder *builder, size_t parent)
{
	size_t first_child = builder->groups.count, level = builder->groups.items[parent].box.level;
	struct path *path = builder->groups.items[parent].paths,
		    *end = path + builder->groups.items[parent].path_count;

	sort_paths(builder->question, path, end - path, level);
	while (path < end && !path->has_frame)
		path++;
	while (path < end) {
		struct group child = { .box = { FLAME_FRAME, path->frame, .level = level + 1 },
				       .parent = parent,
				       .paths = path,
				       .rank = path->rank };

		for (; path < end && !compare_frames(child.paths, path); path++)
			child.box.weight += flame_path_weight(builder->question, path->row);
		child.path_count = path - child.paths;
		if (child.box.weight < builder->least_weight)
			add_to_rest(&builder->groups.items[parent], &child);
		else
			vec_push(&builder->groups, child);
	}
	qsort(builder->groups.items + first_child, builder->groups.count - first_child,
	      sizeof *builder->groups.items, by_rank);
}

// A parent is at least as wide as its children and stands before them, so it comes first here too.
static int widest_first(const void *left, const void *right)
{
	const struct group *a = *(struct group *const *)left, *b = *(struct group *const *)right;

	return COMPARE(b->box.weight, a->box.weight) ?: COMPARE(a, b);
}

static void keep_widest(struct builder *builder, size_t bytes)
{
	size_t count = builder->groups.count, used = 0;
	struct group **order = xcalloc(count, sizeof(struct group *));

	for (size_t i = 0; i < count; i++)
		order[i] = &builder->groups.items[i];
	qsort(order, count, sizeof(struct group *), widest_first);
	for (size_t i = 0; i < count && used < bytes; i++) {
		order[i]->is_kept = true;
		used += FLAME_BOX_BYTES + 2 * MIN(order[i]->box.frame.length, FLAME_TEXT_MAX);
	}
	free(order);
}

static void lay_out(struct flame *flame, struct builder *builder)
{
	vec_each(group, &builder->groups) {
		struct group *parent = &builder->groups.items[group->parent];

		if (!group->is_kept) {
			add_to_rest(parent, group);
			continue;
		}
		group->box.start = parent->next_start;
		parent->next_start += group->box.weight;
		group->next_start = group->box.start; // last, as the root is its own parent
		vec_push(&flame->boxes, group->box);
	}
	vec_each(group, &builder->groups)
		if (group->is_kept && group->rest_count)
			vec_push(&flame->boxes,
				 (struct flame_box){ FLAME_REST, .rest_count = group->rest_count,
						     .level = group->box.level + 1,
						     .start = group->next_start,
						     .weight = group->rest_weight });
	vec_each(box, &flame->boxes)
		flame->levels = MAX(flame->levels, box->level + 1);
}

void flame_build(struct flame *flame, const struct view *view, size_t bytes)
{
	struct group root = { .paths = xcalloc(view->rows.count, sizeof *root.paths) };
	struct builder builder = { .question = view->question };

	*flame = (struct flame){ 0 };
	for (size_t i = 0; i < view->rows.count; i++) {
		wide_int weight = flame_path_weight(view->question, view->rows.items[i]);

		flame->negative_rows += weight < 0;
		if (weight > 0) {
			root.paths[root.path_count++] =
				(struct path){ view->rows.items[i], .rank = i };
			root.box.weight += weight;
		}
	}
	if (root.path_count) {
		if (root.path_count > FEW_ROWS)
			builder.least_weight = (root.box.weight + SHARE_MIN - 1) / SHARE_MIN;
		vec_push(&builder.groups, root);
		for (size_t i = 0; i < builder.groups.count; i++)
			add_children(&builder, i);
		keep_widest(&builder, bytes);
		lay_out(flame, &builder);
	}
	vec_free(&builder.groups);
	free(root.paths);
}

void flame_free(struct flame *flame)
{
	vec_free(&flame->boxes);
}
