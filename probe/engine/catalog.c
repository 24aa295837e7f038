#include "engine/catalog.h"

#include "common/clock.h"
#include "common/hash.h"
#include "elf/debuginfod.h"
#include "elf/image.h"
#include "engine/patch_points.h"
#include "engine/shared_sites.h"
#include "patch/choice.h"
#include "source/function_site.h"
#include "source/marker_choice.h"
#include "source/source.h"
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

struct explained {
	UT_hash_handle hh;
	char *message;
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

// Takes the message.
static void explain_once(struct catalog *catalog, char *message)
{
	struct explained *explained;

	HASH_FIND_STR(catalog->explained, message, explained);
	if (explained) {
		free(message);
		return;
	}
	diag_note("%s", message);
	explained = xcalloc(1, sizeof *explained);
	explained->message = message;
	HASH_ADD_KEYPTR(hh, catalog->explained, message, strlen(message), explained);
}

static void explain_unknowns(struct catalog *catalog, const struct site *site)
{
	for (size_t i = 0; i < site->argument_count; i++)
		if (site->arguments[i].operand.kind == OPERAND_UNREADABLE)
			explain_once(
				catalog,
				xasprintf(
					"%s:%s: arg%zu (%s) cannot be read, and shows as unknown: %s",
					site->provider, site->name, i,
					site->arguments[i].operand.text,
					site->arguments[i].operand.why_unreadable));
	if (site->usdt.note->has_more_operands)
		explain_once(catalog, xasprintf("%s:%s: only the first %d arguments are read",
						site->provider, site->name, USDT_OPERANDS_MAX));
}

// Raises another probe's semaphore, without the cost of a trap at its sites.
static void raise_companion(struct binary *binary, const struct usdt_file *file,
			    const char *provider, const char *name)
{
	vec_each(uprobe, &binary->uprobes)
		if (uprobe->offset == HEADER_PADDING)
			return;
	for (const struct usdt_site *site = file->sites; site < file->sites + file->site_count;
	     site++) {
		if (!site->semaphore_address || !probe_names_equal(site->provider, provider) ||
		    !probe_names_equal(site->name, name))
			continue;
		markers_add_semaphore(&binary->markers, file, site);
		if (kernel_raises_semaphore(site))
			vec_push(&binary->uprobes,
				 (struct uprobe_site){ HEADER_PADDING, site->semaphore_offset, 0 });
		return;
	}
}

struct planned_file {
	struct catalog *catalog;
	struct binary *binary;
	struct marker_file *markers;
	struct chooser *chooser; // if sites may move
	VEC(int) turns;		 // for each uprobe, once one is a function's
	caller_point_list callers;
	size_t unwinding_count; // of the sites that the user has not asked for
};

static int plan_function_site(void *context, struct site *site)
{
	struct planned_file *planned = context;
	struct binary *binary = planned->binary;
	int first_step = plan_add(planned->catalog->plan, site);

	if (first_step < 0)
		return first_step;
	while (planned->turns.count < binary->uprobes.count)
		vec_push(&planned->turns, 0);
	vec_push(&planned->turns, function_site_turn(site->function));
	vec_push(&binary->uprobes, (struct uprobe_site){ site->function->offset, 0, first_step });
	markers_add_instruction(&binary->markers, site->function->image, site->address);
	planned->unwinding_count += function_site_is_implied(site->function);
	if (site->function->point->gate == GATE_EXPECT)
		vec_each(caller, &site->function->points->callers)
			vec_push(&planned->callers, *caller);
	if (planned->catalog->search.target->is_in_process)
		patch_points_add(binary, site, site->address);
	return 0;
}

static int plan_site(void *context, struct site *site)
{
	struct catalog *catalog = ((struct planned_file *)context)->catalog;
	struct binary *binary = ((struct planned_file *)context)->binary;
	const struct usdt_file *file = site->usdt.file;
	const struct usdt_site *note = site->usdt.note;
	struct marker_choice choice =
		marker_choose(((struct planned_file *)context)->markers, note);
	struct chooser *chooser = ((struct planned_file *)context)->chooser;
	const char *companion = NULL;
	struct stand_ins places;
	int first_step;

	if (choice.obstacle) {
		explain_once(catalog, xasprintf("%s:%s is left out of %s: %s", site->provider,
						site->name, binary->path, choice.obstacle));
		catalog->left_out_count++;
		return 0;
	}
	site->address += choice.skipped;
	if ((first_step = plan_add(catalog->plan, site)) < 0)
		return first_step;
	explain_unknowns(catalog, site);
	places = chooser && !choice.skipped
			 ? chooser_move(chooser, note, &catalog->plan->steps.items[first_step])
			 : (struct stand_ins){ { note->address + choice.skipped }, 1 };
	for (size_t i = 0; i < places.count; i++) {
		int64_t distance = (int64_t)(places.addresses[i] - note->address);

		vec_push(&binary->uprobes, (struct uprobe_site){ note->offset + distance,
								 kernel_raises_semaphore(note)
									 ? note->semaphore_offset
									 : 0,
								 first_step });
		markers_add(&binary->markers, file, note, distance);
		if (catalog->search.target->is_in_process)
			patch_points_add(binary, site, places.addresses[i])->is_further_way = i;
	}
	vec_each(question, catalog->plan->questions)
		companion = companion ?: signature_companion(question->signatures, note);
	if (companion)
		raise_companion(binary, file, site->provider, companion);
	return 0;
}

static int plan_sites(struct catalog *catalog, struct binary *binary, struct usdt_file *file,
		      pid_t thread)
{
	// A function's site might come to lie between a moved one and its nop.
	bool may_move = catalog->search.target->is_in_process &&
			!questions_use_source(catalog->plan->questions, SOURCE_FUNCTION);
	struct marker_file markers = { .file = file, .optimisation = catalog->optimisation };
	struct planned_file planned = { .catalog = catalog,
					.binary = binary,
					.markers = &markers,
					.chooser =
						may_move ? chooser_new(&markers, thread) : NULL };
	struct plan *plan = catalog->plan;
	struct search *search = &catalog->search;
	int error = search->is_only_for_unwinding
			    ? 0
			    : usdt_source.each_site(search, file, plan_site, &planned);

	error = error ?: function_source.each_site(search, file, plan_function_site, &planned);
	binary->is_only_unwinder =
		planned.unwinding_count && planned.unwinding_count == binary->uprobes.count;
	if (!error && planned.turns.count &&
	    (plan->questions->count > 1 || plan->planned->own_features & FEATURE_SHARED_SITES))
		shared_sites_join(&binary->uprobes, &plan->steps, planned.turns.items);
	markers_sort(&binary->markers);
	return_sites_plan(binary, plan, &planned.callers);
	patch_points_finish(binary, file);
	chooser_free(planned.chooser);
	marker_file_close(&markers);
	vec_free(&planned.turns);
	vec_free(&planned.callers);
	return error;
}

// Without debug data, functions would be planned with other copies and other arguments.
static const struct download *download_to_await(struct catalog *catalog, struct usdt_file *file)
{
	struct diag_message ignored;

	if (debuginfod_is_configured() && !debuginfod_may_wait() &&
	    !catalog->search.is_only_for_unwinding &&
	    questions_use_source(catalog->plan->questions, SOURCE_FUNCTION))
		diag_captured(&ignored,
			      debug_info_open(debug_info_of(file, &catalog->search.enumerations)));
	return debuginfod_take_unfinished();
}

// Returns the download that the plan has to wait for, or NULL.
static const struct download *plan_file(struct catalog *catalog, struct binary *binary,
					pid_t thread, bool is_named)
{
	AUTO_CLOSE int root = thread ? process_open_root(thread) : -1;
	const struct download *download = NULL;
	struct usdt_file file;
	int error;

	fstat(binary->fd, &binary->status);
	catalog->search.is_only_for_unwinding =
		!is_named && !binary->is_pinned &&
		!file_choice_accepts(&catalog->choice, binary->fd, binary->path);
	debuginfod_take_unfinished();
	if ((error = search_read(&catalog->search, &file, binary->fd, binary->path, root,
				 is_named))) {
		if (is_named)
			catalog->failure = error;
		return NULL;
	}
	if ((file.site_count || is_named) && !usdt_file_is_native(&file)) {
		diag_note("%s is for another kind of machine; 'usdtprobe list' can still read it",
			  binary->path);
		catalog->failure = is_named ? -ENOEXEC : catalog->failure;
	} else if (!catalog->failure && usdt_file_is_native(&file) &&
		   !(download = download_to_await(catalog, &file))) {
		error = plan_sites(catalog, binary, &file, thread);
		download = error == -EINPROGRESS ? debuginfod_take_unfinished() : NULL;
		catalog->failure = download ? 0 : error;
	}
	usdt_file_free(&file);
	binary->steps = catalog->plan->steps;
	catalog->plan->steps = (step_list){ 0 };
	return download;
}

static void plan_caller(struct catalog *catalog, struct binary *binary)
{
	fstat(binary->fd, &binary->status);
	return_sites_plan(binary, catalog->plan, &(caller_point_list){ 0 });
	binary->steps = catalog->plan->steps;
	catalog->plan->steps = (step_list){ 0 };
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
		plan_caller(catalog, binary);
	} else if (catalog_can_reach(catalog, binary, 0) && plan_file(catalog, binary, 0, false)) {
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
	if ((download = plan_file(catalog, binary, thread, is_named))) {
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
	plan_caller(catalog, &binary);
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
	for (struct explained *explained = catalog->explained; explained;
	     explained = explained->hh.next)
		free(explained->message);
	HASH_FREE_ALL(catalog->explained, free);
	vec_each(binary, &catalog->binaries)
		free_binary(catalog, *binary);
	vec_free(&catalog->binaries);
	vec_each(file, &catalog->postponed)
		postponed_file_free(file);
	vec_free(&catalog->postponed);
	search_free(&catalog->search);
}
