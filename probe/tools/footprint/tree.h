// Every process that a service had during a run, each under the parent that it was first seen with.
#pragma once

#include "bpf/tools/footprint/footprint.h"
#include "common/sink.h"

// A zeroed tree is empty.
struct tree {
	VEC(struct tree_node *) nodes;
	struct tree_node *by_pid; // the latest process with each pid
	size_t linked;		  // the nodes from here on have not been given their parent
};

// Adds the process, or renames it if it is known. A fork always adds one, as pids are reused.
void tree_note(struct tree *tree, const struct footprint_process *process, bool is_fork);
// Finds the parents of the processes noted since the last call, whatever their order.
void tree_link_parents(struct tree *tree);
void tree_write(const struct tree *tree, struct sink *sink);
void tree_free(struct tree *tree);
