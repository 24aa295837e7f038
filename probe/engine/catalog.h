// The files with wanted probes, each read and planned once, however many processes map it.
#pragma once

#include "engine/arming.h"
#include "engine/engine.h"
#include "engine/return_sites.h"
#include "patch/point.h"
#include "source/search.h"
#include "target/resolve.h"
#include "target/semaphores.h"

#include <sys/stat.h>

typedef VEC(struct uprobe_site) uprobe_site_list;

// See rewrites.h.
enum write_state {
	WRITE_UNWATCHED,
	WRITE_NONE,
	WRITE_WAITING, // for the links to close
	WRITE_UNDER_WAY,
};

// A file with wanted probes. It is kept open, so that no other file can get its inode.
struct binary {
	struct armed_file armed;
	int fd;
	char *path;
	uint64_t inode; // the kernel's address of it, which is what tells files apart
	struct file_numbers numbers;
	struct stat status;

	uprobe_site_list uprobes; // each cookie is an index into `steps`
	step_list steps;
	struct step_range installed;
	struct markers markers;
	struct return_sites return_sites;
	struct guardian guardian;
	patch_point_list points;	   // under --in-process
	VEC(const char *) patch_obstacles; // those that stderr has given

	bool is_only_unwinder; // its sites only show where calls are left without a return
	bool is_only_caller;   // it has no wanted probes, but calls return to it
	bool needs_start;      // it has been planned, and is yet to be armed
	bool is_pinned;	       // it is to stay although no process maps it
	bool is_successor; // it has replaced the file that -b names, and stderr is yet to say so
	bool has_stray_children; // untraced children of plain -p may have inherited its breakpoints
	bool was_loaded;	 // by a member
	uint64_t used_ns;	 // when a member last loaded it

	// What the last survey of its users has found (users.c).
	bool is_mapped; // by a member
	bool may_have_outsiders;
	pid_t outsider; // one that maps it; or 0
	bool was_surveyed_while_global;
	bool has_explained_global; // stderr has named an outsider that the global link touches

	enum write_state write_state;
	bool has_lease, waits_for_lease;
	bool is_memfd; // its creator can write to it without breaking the lease
	int write_watch;
	uint64_t write_retry_ns;
};

// See postponed.h.
struct postponed_file {
	int fd;
	char *path;
	struct stat status;
	pid_t pid, thread; // that loaded it first
	uint64_t since_ns;
	const struct download *download;
};

typedef VEC(struct postponed_file) postponed_list;
void postponed_file_free(struct postponed_file *file);

struct catalog {
	struct plan *plan;
	struct engine *engine; // NULL until that is loaded
	struct search search;
	struct file_choice choice;
	enum uprobe_optimisation optimisation;
	VEC(struct binary *) binaries;
	postponed_list postponed;
	size_t left_out_count; // of wanted sites that cannot be armed
	int failure;	       // the first error
	struct plain_file *plain_files;
	struct explained *explained;
};

static inline struct binary *binary_of(const struct armed_file *file)
{
	return (struct binary *)((char *)file - offsetof(struct binary, armed));
}

void catalog_init(struct catalog *catalog, struct plan *plan, const struct target *target);
void catalog_use_engine(struct catalog *catalog, struct engine *engine);
void catalog_free(struct catalog *catalog);
// The binary that this file is, if it is one already.
struct binary *catalog_find(const struct catalog *catalog, int fd);
// Returns the file if it has wanted probes. `thread` is one that has it mapped, or 0.
struct binary *catalog_add(struct catalog *catalog, int fd, const char *path, pid_t thread);
// The same for the file that the user has named. If that cannot be used, it sets `failure`.
struct binary *catalog_add_named(struct catalog *catalog, int fd, const char *path);
// Adds a file that has no wanted probes, for its return sites. Returns NULL if that fails.
struct binary *catalog_add_caller(struct catalog *catalog, int fd, const char *path);
// Whether a file that a process maps is worth reading.
bool catalog_wants(const struct catalog *catalog, int fd, const char *path);
// Whether a file with this inode number and name was found to have no wanted probes.
bool catalog_has_dismissed(const struct catalog *catalog, uint64_t inode_number, const char *path);
// These need the file's links to be closed.
void catalog_unplan(struct catalog *catalog, struct binary *binary);
void catalog_remove(struct catalog *catalog, struct binary *binary);
// Plans the file's present content. Returns false if that has to wait for a download.
bool catalog_replan(struct catalog *catalog, struct binary *binary);
// Whether the file's descriptor still leads to its inode. After a copy-up, it looks for one that
// does under the overlay, as `thread` has that mounted.
bool catalog_can_reach(const struct catalog *catalog, struct binary *binary, pid_t thread);
// Compares the inode numbers, the sizes and the times.
bool file_is_unchanged(const struct stat *before, const struct stat *after);
// Whether the file has been written to since it was planned.
bool binary_has_changed(const struct binary *binary);
