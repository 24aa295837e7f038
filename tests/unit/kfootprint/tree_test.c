#include "tools/footprint/tree.h"

#include <criterion/criterion.h>
#include <stdio.h>

static void note(struct tree *tree, uint32_t pid, uint32_t parent, const char *name, bool is_fork)
{
	struct footprint_process process = { .pid = pid, .parent = parent };

	snprintf(process.name, sizeof process.name, "%s", name);
	tree_note(tree, &process, is_fork);
}

Test(tree, survives_wrapped_and_reused_pids)
{
	struct tree tree = { 0 };
	struct sink sink;

	note(&tree, 5, 90, "worker", false);
	note(&tree, 90, 1, "master", false);
	tree_link_parents(&tree);
	note(&tree, 7, 5, "worker", true);
	note(&tree, 7, 5, "cat", false);
	tree_link_parents(&tree);
	note(&tree, 7, 90, "helper", true);
	tree_link_parents(&tree);
	sink_open(&sink, "/dev/null");
	tree_write(&tree, &sink);
	sink_bytes(&sink, "", 1);
	cr_expect_str_eq(sink.start, "    PID  PARENT  NAME\n"
				     "     90       1  master\n"
				     "      5      90    worker\n"
				     "      7       5      cat\n"
				     "      7      90    helper\n");
	sink_close(&sink);
	tree_free(&tree);
}

Test(tree, a_long_chain_is_written_in_full)
{
	enum { DEPTH = 100000 };
	struct tree tree = { 0 };
	struct sink sink;

	for (uint32_t pid = 1; pid <= DEPTH; pid++)
		note(&tree, pid, pid - 1, "link", true);
	tree_link_parents(&tree);
	sink_open(&sink, "/dev/null");
	tree_write(&tree, &sink);
	sink_close(&sink);
	cr_expect_eq(sink.written, DEPTH);
	tree_free(&tree);
}
