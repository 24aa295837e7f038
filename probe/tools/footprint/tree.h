// Every process that a service had during a run, each under the parent that it was first seen with.
#pragma once

#include "bpf/tools/footprint/footprint.h"
#include "common/sink.h"

// A zeroed tree is empty.
struct tree {
	VEC(struct tree_node *) nodes;
	struct tree_node *by_pid; // the latest holder of each
	size_t placed;		  // the nodes from here on have not been given their parent
};

// Adds the process, or renames it if it is known. A birth always adds one, as pids are reused.
void tree_note(struct tree *tree, const struct footprint_process *process, bool is_birth);
// Finds the parents of the processes noted since the last call, whatever their order.
void tree_place(struct tree *tree);
void tree_write(const struct tree *tree, struct sink *sink);
void tree_free(struct tree *tree);
