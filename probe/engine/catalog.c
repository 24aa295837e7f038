#include "engine/catalog.h"

#include "common/clock.h"
#include "common/hash.h"
#include "elf/image.h"
#include "engine/planning.h"
#include "target/overlay.h"

#include <fcntl.h>

enum { PLAIN_FILES_MAX = 1 << 16 };

// A file with no wanted probes. It is not kept open, so its number may go to another.
struct plain_file {
	uint64_t inode_number;
	struct stat status;
	uint32_t name_hash;
	UT_hash_handle hh;
};

void catalog_init(struct catalog *catalog, struct plan *plan, const struct target *target)
{
	*catalog = (struct catalog){ .plan = plan, .optimisation = uprobe_optimisation() };
	// A patch takes the place of a breakpoint, and not of the call that the kernel makes of
	// one.
	if (target->is_in_process && catalog->optimisation == OPTIMISES_NOP10)
		catalog->optimisation = OPTIMISES_NOTHING;
	search_init(&catalog->search, target, plan->questions);
	catalog->choice = file_choice_for(target_has_processes(target) ? target->file : NULL);
}

bool catalog_wants(const struct catalog *catalog, int fd, const char *path)
{
	return file_choice_accepts(&catalog->choice, fd, path) ||
	       questions_follow_unwinding(catalog->plan->questions);
}

void catalog_use_engine(struct catalog *catalog, struct engine *engine)
{
	catalog->engine = engine;
	vec_each(binary, &catalog->binaries)
		(*binary)->inode = engine_inode_of(engine, (*binary)->fd);
}

static void get_ready_to_arm(struct binary *binary)
{
	binary->armed.site_count = binary->uprobes.count;
	binary->armed.needs_look_at_load = binary->markers.semaphores.count ||
					   binary->markers.has_writable_code ||
					   binary->points.count;
	binary->needs_start = true;
}

void catalog_unplan(struct catalog *catalog, struct binary *binary)
{
	guardian_finish(&binary->guardian);
	engine_uninstall(catalog->engine, &binary->installed);
	return_sites_free(binary, catalog);
	vec_free(&binary->uprobes);
	vec_free(&binary->steps);
	markers_free(&binary->markers);
	points_free_all(&binary->points);
	vec_free(&binary->patch_obstacles);
	binary->needs_start = false;
}

bool catalog_replan(struct catalog *catalog, struct binary *binary)
{
	catalog_unplan(catalog, binary);
	// Without a way to the file, there are no uprobes, and the links say why.
	if (binary->is_only_caller) {
		planning_add_caller(catalog, binary);
	} else if (catalog_can_reach(catalog, binary, 0) &&
		   planning_add_file(catalog, binary, 0, false)) {
		catalog_unplan(catalog, binary);
		return false;
	}
	get_ready_to_arm(binary);
	return true;
}

static void free_binary(struct catalog *catalog, struct binary *binary)
{
	catalog_unplan(catalog, binary);
	close(binary->fd);
	free(binary->path);
	free(binary);
}

void catalog_remove(struct catalog *catalog, struct binary *binary)
{
	vec_each(each, &catalog->binaries)
		if (*each == binary)
			*each = catalog->binaries.items[--catalog->binaries.count];
	free_binary(catalog, binary);
}

bool file_is_unchanged(const struct stat *before, const struct stat *after)
{
	return before->st_dev == after->st_dev && before->st_ino == after->st_ino &&
	       before->st_size == after->st_size &&
	       !memcmp(&before->st_mtim, &after->st_mtim, sizeof before->st_mtim) &&
	       !memcmp(&before->st_ctim, &after->st_ctim, sizeof before->st_ctim);
}

bool binary_has_changed(const struct binary *binary)
{
	struct stat status;

	return !fstat(binary->fd, &status) && !file_is_unchanged(&binary->status, &status);
}

static struct plain_file *find_plain(const struct catalog *catalog, uint64_t inode_number)
{
	struct plain_file *plain;

	// NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): hashed by bytes
	HASH_FIND(hh, catalog->plain_files, &inode_number, sizeof inode_number, plain);
	return plain;
}

// The folders are left out, as a chroot hides some.
static uint32_t hash_of_name(const char *path)
{
	const char *name = basename(path);
	uint32_t hash;

	HASH_VALUE(name, strlen(name), hash);
	return hash;
}

bool catalog_has_dismissed(const struct catalog *catalog, uint64_t inode_number, const char *path)
{
	const struct plain_file *plain = find_plain(catalog, inode_number);

	return plain && plain->name_hash == hash_of_name(path);
}

static void dismiss(struct catalog *catalog, const struct stat *status, const char *path)
{
	struct plain_file *plain;

	if (HASH_COUNT(catalog->plain_files) >= PLAIN_FILES_MAX)
		HASH_FREE_ALL(catalog->plain_files, free);
	if (!(plain = find_plain(catalog, status->st_ino))) {
		plain = xcalloc(1, sizeof *plain);
		plain->inode_number = status->st_ino;
		HASH_ADD(hh, catalog->plain_files, inode_number, sizeof plain->inode_number, plain);
	}
	plain->status = *status;
	plain->name_hash = hash_of_name(path);
}

static struct binary *find_by_inode(const struct catalog *catalog, uint64_t inode)
{
	vec_each(binary, &catalog->binaries)
		if (inode && (*binary)->inode == inode && (*binary)->armed.state != FILE_RETIRED)
			return *binary;
	return NULL;
}

// Two containers of one image see the same inode under two names. Armed twice, it would report each
// hit twice.
struct binary *catalog_find(const struct catalog *catalog, int fd)
{
	return find_by_inode(catalog, engine_inode_of(catalog->engine, fd));
}

void postponed_file_free(struct postponed_file *file)
{
	close_pointee(&file->fd);
	free(file->path);
}

static bool is_postponed(const struct catalog *catalog, const struct stat *status)
{
	vec_each(file, &catalog->postponed)
		if (file_is_unchanged(&file->status, status))
			return true;
	return false;
}

static void postpone(struct catalog *catalog, const struct binary *binary, pid_t thread,
		     const struct download *download)
{
	vec_push(&catalog->postponed,
		 (struct postponed_file){ reopen_regular_file(binary->fd), xstrdup(binary->path),
					  binary->status, process_of_thread(thread), thread,
					  clock_now_ns(), download });
}

static struct binary *keep(struct catalog *catalog, struct binary *binary, int fd)
{
	binary->numbers = file_numbers_of(fd);
	binary->is_memfd = strncmp(binary->path, "/memfd:", strlen("/memfd:")) == 0;
	binary->used_ns = clock_now_ns();
	get_ready_to_arm(binary);
	return *vec_push(&catalog->binaries, binary);
}

static struct binary *add(struct catalog *catalog, int fd, const char *path, pid_t thread,
			  bool is_named)
{
	const struct download *download;
	const struct plain_file *plain;
	struct binary *binary;
	struct stat status;
	uint64_t inode = 0;

	if (catalog->failure || fstat(fd, &status) || is_postponed(catalog, &status) ||
	    ((plain = find_plain(catalog, status.st_ino)) &&
	     file_is_unchanged(&plain->status, &status)))
		return NULL;
	if (catalog->engine &&
	    (binary = find_by_inode(catalog, inode = engine_inode_of(catalog->engine, fd))))
		return binary;
	binary = xcalloc(1, sizeof *binary);
	*binary = (struct binary){ .fd = fd, .path = xstrdup(path), .inode = inode };
	if ((download = planning_add_file(catalog, binary, thread, is_named))) {
		postpone(catalog, binary, thread, download);
		binary->fd = -1;
		free_binary(catalog, binary);
		return NULL;
	}
	// A lease belongs to an open file, so that must be the binary's alone.
	binary->fd = binary->uprobes.count ? reopen_regular_file(fd) : -1;
	if (binary->fd < 0 || (catalog->engine && !inode)) {
		int cause = binary->fd < 0 ? -binary->fd : errno;

		if (binary->uprobes.count)
			catalog->failure =
				diag_error(cause, "cannot keep %s open: %s; raise 'ulimit -Hn'",
					   path, strerror(cause));
		dismiss(catalog, &status, path);
		free_binary(catalog, binary);
		return NULL;
	}
	return keep(catalog, binary, fd);
}

struct binary *catalog_add_caller(struct catalog *catalog, int fd, const char *path)
{
	struct binary binary = { .fd = reopen_regular_file(fd),
				 .inode = engine_inode_of(catalog->engine, fd),
				 .is_only_caller = true };
	struct plain_file *plain;

	if (binary.fd < 0)
		return NULL;
	binary.path = xstrdup(path);
	planning_add_caller(catalog, &binary);
	if ((plain = find_plain(catalog, binary.status.st_ino))) {
		HASH_DEL(catalog->plain_files, plain);
		free(plain);
	}
	return keep(catalog, xmemdup(&binary, sizeof binary), fd);
}

struct binary *catalog_add(struct catalog *catalog, int fd, const char *path, pid_t thread)
{
	return add(catalog, fd, path, thread, false);
}

struct binary *catalog_add_named(struct catalog *catalog, int fd, const char *path)
{
	return add(catalog, fd, path, 0, true);
}

bool catalog_can_reach(const struct catalog *catalog, struct binary *binary, pid_t thread)
{
	AUTO_CLOSE int reopened =
		binary->numbers.is_on_overlay ? reopen_regular_file(binary->fd) : -1;
	fd_list lower = { 0 };

	if (reopened < 0 || engine_inode_of(catalog->engine, reopened) == binary->inode)
		return true;
	overlay_open_lower(thread ?: getpid(), binary->path, &lower);
	vec_each(fd, &lower) {
		if (binary->numbers.is_on_overlay &&
		    engine_inode_of(catalog->engine, *fd) == binary->inode) {
			dup3(*fd, binary->fd, O_CLOEXEC);
			fstat(binary->fd, &binary->status);
			binary->numbers.is_on_overlay = binary->has_lease = false;
		}
		close(*fd);
	}
	vec_free(&lower);
	return !binary->numbers.is_on_overlay;
}

void catalog_free(struct catalog *catalog)
{
	HASH_FREE_ALL(catalog->plain_files, free);
	planning_free(catalog);
	vec_each(binary, &catalog->binaries)
		free_binary(catalog, *binary);
	vec_free(&catalog->binaries);
	vec_each(file, &catalog->postponed)
		postponed_file_free(file);
	vec_free(&catalog->postponed);
	search_free(&catalog->search);
}
