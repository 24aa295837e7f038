#include "tools/footprint/tree.h"

#include <uthash.h>

enum { INDENT_MAX = 64 };

struct tree_node {
	struct footprint_process process;
	struct tree_node *parent, *first_child, *last_child, *next_sibling;
	UT_hash_handle hh;
};

static struct tree_node *find(const struct tree *tree, uint32_t pid)
{
	struct tree_node *node;

	HASH_FIND(hh, tree->by_pid, &pid, sizeof pid, node);
	return node;
}

void tree_note(struct tree *tree, const struct footprint_process *process, bool is_fork)
{
	struct tree_node *node = find(tree, process->pid);

	if (node && !is_fork) {
		memcpy(node->process.name, process->name, sizeof process->name);
		return;
	}
	if (node)
		HASH_DEL(tree->by_pid, node);
	node = xcalloc(1, sizeof *node);
	node->process = *process;
	HASH_ADD(hh, tree->by_pid, process.pid, sizeof process->pid, node);
	vec_push(&tree->nodes, node);
}

void tree_link_parents(struct tree *tree)
{
	for (; tree->linked < tree->nodes.count; tree->linked++) {
		struct tree_node *node = tree->nodes.items[tree->linked];
		struct tree_node *parent = find(tree, node->process.parent);

		if (!parent)
			continue;
		node->parent = parent;
		*(parent->last_child ? &parent->last_child->next_sibling : &parent->first_child) =
			node;
		parent->last_child = node;
	}
}

static void write_node(const struct tree_node *node, int depth, struct sink *sink)
{
	const struct footprint_process *process = &node->process;

	sink_printf(sink, "%7u %7u  %*s", process->pid, process->parent, 2 * MIN(depth, INDENT_MAX),
		    "");
	sink_escaped(sink, process->name, strnlen(process->name, sizeof process->name),
		     ESCAPE_BARE);
	sink_text(sink, "\n");
	sink_end_record(sink);
}

// This does not recurse, because a chain of processes may be of any length.
static void write_family(const struct tree_node *node, struct sink *sink)
{
	for (int depth = 0; node;) {
		write_node(node, depth, sink);
		if (node->first_child) {
			node = node->first_child;
			depth++;
			continue;
		}
		for (; node->parent && !node->next_sibling; depth--)
			node = node->parent;
		node = node->next_sibling;
	}
}

void tree_write(const struct tree *tree, struct sink *sink)
{
	sink_text(sink, "    PID  PARENT  NAME\n");
	vec_each(node, &tree->nodes)
		if (!(*node)->parent)
			write_family(*node, sink);
}

void tree_free(struct tree *tree)
{
	HASH_CLEAR(hh, tree->by_pid);
	vec_each(node, &tree->nodes)
		free(*node);
	vec_free(&tree->nodes);
	tree->linked = 0;
}
