// Carries out the state machine's actions in the kernel.
#pragma once

#include "engine/catalog.h"
#include "engine/closer.h"
#include "target/gaps.h"

struct links {
	struct engine *engine;
	struct catalog *catalog;
	struct gaps *gaps;
	// Is called before a file gets a link for one process, or with 0 for all.
	void (*before_link)(void *context, struct binary *binary, pid_t pid);
	void *context;
	struct closer closer;
	uint32_t overlap_count;
	bool has_failed; // a file could not be armed, and stderr has said why
	struct file_entry *file_entries;
};

// Their context is a struct links.
extern const struct arming_ops links_ops;

// Has the kernel put the file's breakpoints into a process again. Then, as whenever a link closes,
// it takes them out of every process that no link is for.
void links_refresh(struct links *links, struct binary *binary, pid_t pid);
// The file has got more uprobes than the `old_count` that its links have. This arms those wherever
// it is armed, or else takes them away again.
int links_extend(struct links *links, struct arming *arming, struct binary *binary,
		 size_t old_count);
// Tells the hooks whom to hold on mapping each file.
void links_publish_files(struct links *links, bool is_for_everyone);
void links_free(struct links *links);
